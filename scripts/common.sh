# Shared by the shell scripts: where things are, and which server versions are used.
# shellcheck shell=bash disable=SC2034

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
CACHE=${TAILRACE_CACHE:-${XDG_CACHE_HOME:-${HOME:-$ROOT/build}/.cache}/tailrace}
MYSQL_KINDS=(mysql-5.7 mysql-8.0 mysql-8.4 mysql-9)
KAFKA=kafka-4.4.0
DEBEZIUM=debezium-3.6.1.Final
FLINK=flink-2.3.0

say() { echo "$*" >&2; }

die() {
    say "error: $*"
    exit 1
}

postgresql_bin() { printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1; }

default_database() { if command -v micromamba >/dev/null; then echo mysql-8.4; else echo mariadb; fi; }
