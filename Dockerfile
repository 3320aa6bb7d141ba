FROM debian:trixie-slim AS build
RUN apt-get update && apt-get install -y --no-install-recommends make
WORKDIR /source
COPY . .
RUN make deb

FROM debian:trixie-slim
COPY --from=build /source/build/tailrace_*.deb /tmp/
RUN apt-get update \
    && apt-get install -y --no-install-recommends /tmp/tailrace_*.deb ca-certificates tzdata \
    && rm -rf /tmp/tailrace_*.deb /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home --home-dir /var/lib/tailrace tailrace
USER 10001
WORKDIR /var/lib/tailrace
VOLUME /var/lib/tailrace
ENTRYPOINT ["tailrace"]
CMD ["--help"]
