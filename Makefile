# make          build build/tailrace; installs nothing
# make deps     install what that needs
# make install  install it with its manual, below PREFIX and DESTDIR; make uninstall undoes that
# make deb      build a Debian package; make dist, a source archive. Both go to build/
# make demo     watch a snapshot, a tail and a resume on a throwaway server
# make unit     run the unit tests, which need no server and take seconds
# make test     run the unit and integration tests against real servers
# make lint     check format, static analysis and layering; make format mends the first
# make bench    measure speed, memory and delay beside Debezium; BENCH_ARGS=--help lists its parts
# make torture  500 faults under traffic, and transactions of ten million rows and over 4 GiB
# make fuzz     feed damaged input to each parser for FUZZ_SECONDS
#
# SANITIZE=address,undefined or SANITIZE=thread builds and tests with sanitizers.
# MYSQL_CONFIG=/path/to/mysql_config picks the client library. Give each variant its own BUILD.

BUILD ?= build
PREFIX ?= /usr/local
MYSQL_CONFIG ?= mysql_config
CFLAGS ?= -O2 -g
PYTEST_ARGS ?=
BENCH_ARGS ?=
ANALYSER_NODES ?= 75000
FUZZ_SECONDS ?= 600
FUZZ_TARGETS ?= event row json ddl
export CC MYSQL_CONFIG

LIBRARIES := libcurl libmicrohttpd rdkafka libcjson sqlite3 libdeflate libzstd libpq libssl libcrypto libpcre2-8 yaml-0.1 expat
VERSION := $(shell sed -n 's/.*define VERSION "\(.*\)"/\1/p' common/base/version.h)
VENV := build/venv/bin
comma := ,

# As system headers, so that their warnings are not ours. Worked out once, when a recipe first needs them.
includes = $(eval includes := $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(LIBRARIES)) \
	$(shell $(MYSQL_CONFIG) --include)))$(includes)
mysql_libs = $(filter -L% -lmariadb -lmysqlclient,$(shell $(MYSQL_CONFIG) --libs))
mysql_rpath = $(patsubst -L%,-Wl$(comma)-rpath$(comma)%,$(filter-out -L/usr/lib% -l%,$(mysql_libs)))
sanitize := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)
compile_flags = -std=c11 -D_GNU_SOURCE -I. $(includes) -pthread -Wall -Wextra -Wshadow \
	-Wstrict-prototypes -Wmissing-prototypes -Wvla $(sanitize) $(CPPFLAGS) $(CFLAGS)
link = @echo "  LD $@"; $(CC) -pthread $(sanitize) $(CFLAGS) $(LDFLAGS) -o $@ $^ \
	$(shell pkg-config --libs $(LIBRARIES)) $(mysql_libs) $(mysql_rpath) -lm

library_sources := $(sort $(shell find cdc snapshot binlog sinks common -name '*.c'))
program_sources := $(wildcard cli/*.c cli/*/*.c)
unit_sources := $(wildcard tests/unit/*.c)
tsan_sources := $(wildcard tests/tsan/*.c)
fuzz_sources := $(wildcard tests/fuzz/*.c)
bench_sources := $(wildcard scripts/bench/*.c)
sources := $(library_sources) $(program_sources) $(unit_sources) $(tsan_sources) $(fuzz_sources) \
	$(bench_sources)
library_sources += $(if $(filter thread,$(SANITIZE)),$(tsan_sources))
headers := $(wildcard $(addsuffix *.h,$(sort $(dir $(sources)))))
objects = $(patsubst %.c,$(BUILD)/objects/%.o,$(1))
shell_scripts := .ci/run scripts/common.sh scripts/deb scripts/debian-13 scripts/deps scripts/servers

.PHONY: all install uninstall deb dist deps check-deps unit-tests unit test demo bench torture fuzz lint format clean
all: $(BUILD)/tailrace

$(BUILD)/tailrace: $(call objects,$(program_sources) $(library_sources))
	$(link)

unit-tests: $(BUILD)/unit-tests
$(BUILD)/unit-tests: $(call objects,$(unit_sources) $(library_sources))
	$(link) -lcmocka

$(BUILD)/bench-limits: $(call objects,$(bench_sources) $(library_sources))
	$(link)

$(BUILD)/fuzz-%: $(call objects,tests/fuzz/%.c tests/fuzz/fuzz.c $(library_sources))
	$(link) -fsanitize=fuzzer

.SECONDARY:
$(BUILD)/objects/%.o: %.c Makefile | check-deps
	@mkdir -p $(@D)
	@echo "  CC $<"
	@$(CC) $(compile_flags) -MMD -MP -c $< -o $@

$(call objects,cdc/monitor/web/page.c): $(wildcard cdc/monitor/web/page.* cdc/monitor/web/worker.*)

check-deps:
	@scripts/deps check

deps:
	@scripts/deps build

build_quietly = $(MAKE) --no-print-directory -s -j$$(nproc)

root = $(DESTDIR)$(PREFIX)
documents := README.md CHANGELOG.md LICENSE $(wildcard docs/*) $(filter-out %.service,$(wildcard conf/*.* conf/*/*))
generated := share/man/man1/tailrace.1 share/bash-completion/completions/tailrace \
	lib/systemd/system/tailrace@.service

# It writes nothing in the checkout, so it can run as root after a make that did not.
install: all
	install -D -m 755 $(BUILD)/tailrace "$(root)/bin/tailrace"
	@for file in $(generated); do install -D -m 644 /dev/null "$(root)/$$file" || exit; done
	$(BUILD)/tailrace --generate man >"$(root)/$(word 1,$(generated))"
	$(BUILD)/tailrace --generate bash >"$(root)/$(word 2,$(generated))"
	sed 's|/usr/bin/tailrace|$(PREFIX)/bin/tailrace|' conf/tailrace@.service >"$(root)/$(word 3,$(generated))"
	@for file in $(documents); do install -D -m 644 $$file "$(root)/share/doc/tailrace/$$file" || exit; done

uninstall:
	rm -f $(foreach file,bin/tailrace $(generated),"$(root)/$(file)")
	rm -rf "$(root)/share/doc/tailrace"

deb:
	@scripts/deps build package
	@$(build_quietly) all
	@scripts/deb $(BUILD) $(VERSION)

dist:
	@mkdir -p $(BUILD)
	tar -czf $(BUILD)/tailrace-$(VERSION).tar.gz --transform 's|^|tailrace-$(VERSION)/|' --sort=name \
		--owner=0 --group=0 --numeric-owner --exclude=__pycache__ --exclude='.*_cache' \
		binlog cdc cli common conf docs scripts sinks snapshot tests Dockerfile LICENSE Makefile README.md \
		CHANGELOG.md pyproject.toml .ci .clang-format .clang-tidy .dockerignore .gitignore

unit:
	@scripts/deps build cmocka
	@$(build_quietly) unit-tests
	$(BUILD)/unit-tests

test:
	@scripts/deps build test package browser promtool databases kafka debezium flink \
		apicurio converter maxwell minio
	@$(build_quietly) all unit-tests
	TAILRACE_BUILD=$(BUILD) $(VENV)/pytest -n 4 --dist worksteal $(PYTEST_ARGS)

torture:
	@scripts/deps bench
	@TAILRACE_FAULTS=250 $(MAKE) --no-print-directory test \
		PYTEST_ARGS='-n 0 -s tests/integration/test_torture.py tests/integration/huge.py'

demo:
	@scripts/deps build python3 mysql
	@$(build_quietly) all
	@python3 -B scripts/demo.py $(BUILD)/tailrace

bench:
	@scripts/deps build bench mysql postgresql kafka debezium apicurio
	@$(build_quietly) all $(BUILD)/bench-limits
	@PYTHONPATH=scripts $(VENV)/python -B -m bench $(BUILD) $(BENCH_ARGS)

fuzz:
	@scripts/deps build test fuzz
	@$(build_quietly) BUILD=build/fuzz CC=clang SANITIZE=fuzzer-no-link,address,undefined \
		CFLAGS='-O1 -g' $(addprefix run-fuzz-,$(FUZZ_TARGETS))

$(BUILD)/corpus/seeded: tests/fuzz/seeds.py $(wildcard tests/integration/cases/*)
	@PYTHONPATH=tests/integration $(VENV)/python -B $< $(@D)
	@touch $@

run-fuzz-%: $(BUILD)/fuzz-% $(BUILD)/corpus/seeded
	@$< -max_total_time=$(FUZZ_SECONDS) -max_len=4096 -timeout=20 -artifact_prefix=$<- \
		$(BUILD)/corpus/$* 2>$<.log || { tail -n 60 $<.log; false; }
	@echo "$*: no finding. $$(tail -n 1 $<.log)"

lint:
	@scripts/deps build lint
	clang-format --dry-run -Werror $(sources) $(headers)
	$(VENV)/python scripts/check_layers.py
	$(VENV)/ruff check -q
	$(VENV)/ruff format -q --check
	$(VENV)/mypy
	shellcheck -x $(shell_scripts)
	@$(build_quietly) tidy

# Each file has a stamp, which depends on the headers that the file includes. So only the files that
# a change reaches are analysed again at the same depth.
stamps := $(BUILD)/tidy/$(ANALYSER_NODES)
.PHONY: tidy
tidy: $(patsubst %.c,$(stamps)/%.ok,$(sources))
$(stamps)/%.ok: %.c .clang-tidy
	@mkdir -p $(@D)
	@$(CC) $(compile_flags) -MM -MP -MT $@ -MF $(@:.ok=.d) $<
	@clang-tidy --quiet $< -- $(compile_flags) -Xclang -analyzer-config \
		-Xclang max-nodes=$(ANALYSER_NODES) 2>$@.log || { cat $@.log; false; }
	@touch $@

format: all
	@scripts/deps lint
	$(BUILD)/tailrace --generate schema >conf/job.schema.json
	clang-format -i $(sources) $(headers)
	$(VENV)/ruff format -q

clean:
	rm -rf $(BUILD)

-include $(patsubst %.o,%.d,$(call objects,$(sources))) $(patsubst %.c,$(stamps)/%.d,$(sources))
