"""Each way to install, away from the checkout and as a user who is not root."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import jsonschema
import pytest
from harness.job import parse_events, tailrace
from harness.paths import BUILD, ROOT

NOBODY = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"] * (os.geteuid() == 0)
# Nothing of the make that runs the tests.
CLEAN = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "LC_ALL": "C.UTF-8"}
SCHEMA = ROOT / "conf" / "job.schema.json"
ONLY_MYSQL = pytest.mark.servers("mysql-8.4")


def shell(*command, cwd, user=NOBODY, **variables):
    done = subprocess.run(
        [*user, *command], cwd=cwd, env=CLEAN | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
    return done.stdout + done.stderr


def make_here(*arguments):
    """With the program as it is."""
    shell("make", f"BUILD={BUILD.relative_to(ROOT)}", *arguments, cwd=ROOT, user=[])


@pytest.fixture
def home():
    with tempfile.TemporaryDirectory(prefix="tailrace install ", dir="/tmp") as name:
        yield Path(name)


def hand_over(home):
    if NOBODY:
        shell("chown", "-R", "nobody:", home, cwd=home, user=[])


def files_below(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def assert_runs_the_main_job(db, home, prefix):
    db.sql("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
    source = db.user(*db.documented_grants()).replace(":s3cret-word", "")
    job = [
        prefix / "share/doc/tailrace/conf/file.json",
        "--source",
        source,
        "--tables",
        f"{db.name}.*",
    ]
    for change in ("DO 0", "INSERT INTO t VALUES (2)"):
        db.sql(change)
        command = [prefix / "bin/tailrace", "run", *job, "--until-caught-up"]
        shell(*command, cwd=home, MYSQL_PASSWORD="s3cret-word")
    assert [event["op"] for event in parse_events((home / "shop.jsonl").read_bytes())] == ["r", "c"]
    assert (home / "shop.state").stat().st_uid != 0


@ONLY_MYSQL
def test_the_archive_of_a_clone(db, home):
    """The archive holds just the files of the clone, so one build shows that either is enough."""
    if not (ROOT / ".git").exists():
        pytest.skip("this is no git checkout")
    clone, unpacked, prefix = home / "clone", home / "unpacked", home / "local"
    shell("git", "clone", "-q", "--depth=1", ROOT.as_uri(), clone, cwd=home, user=[])
    tracked = shell("git", "ls-files", cwd=clone, user=[]).splitlines()
    shell("make", "dist", cwd=clone, user=[])
    (archive,) = clone.glob("build/tailrace-*.tar.gz")
    unpacked.mkdir()
    shell("tar", "-xf", archive, cwd=unpacked, user=[])
    shutil.rmtree(clone)
    (checkout,) = unpacked.iterdir()
    assert files_below(checkout) == sorted(tracked)

    hand_over(home)
    shell("make", "-j2", "CFLAGS=-O0", "install", f"PREFIX={prefix}", cwd=checkout)
    checkout = checkout.rename(home / "elsewhere")
    assert_runs_the_main_job(db, home, prefix)
    shell("make", "uninstall", f"PREFIX={prefix}", cwd=checkout)
    assert files_below(prefix) == []


@ONLY_MYSQL
def test_the_package(db, home):
    make_here("deb")
    (built,) = BUILD.glob("tailrace_*.deb")
    package = shutil.copy(built, home)
    (home / "root/var/lib/dpkg").mkdir(parents=True)
    (home / "root/var/lib/dpkg/status").touch()
    hand_over(home)
    depends = shell("dpkg-deb", "--field", package, "Depends", cwd=home)
    needed = re.findall(
        r"NEEDED +(\S+)", shell("objdump", "-p", BUILD / "tailrace", cwd=home, user=[])
    )
    owners = {shell("dpkg", "-S", f"*/{name}", cwd=home).split(":")[0] for name in needed}
    assert owners == set(re.findall(r"(?:^|, )([^ ,\n]+)", depends))
    dpkg = [
        "dpkg",
        f"--root={home}/root",
        "--log=log",
        "--force-not-root,depends,script-chrootless",
    ]
    shell(*dpkg, "--path-include=*", "--install", package, cwd=home)
    assert_runs_the_main_job(db, home, home / "root/usr")
    unit = (home / "root/usr/lib/systemd/system/tailrace@.service").read_text().splitlines()
    wanted = {"RestartPreventExitStatus=2 4 6", "DynamicUser=yes", "ProtectSystem=strict"}
    assert wanted <= set(unit)
    shell(*dpkg, "--purge", "tailrace", cwd=home)
    assert not (home / "root/usr").exists()


def test_destdir_only_stages(tmp_path):
    make_here("install", f"DESTDIR={tmp_path}", "PREFIX=/opt/cdc")
    prefix = tmp_path / "opt/cdc"
    assert {
        "bin/tailrace",
        "share/man/man1/tailrace.1",
        "share/doc/tailrace/conf/alerts.yml",
    } < set(files_below(prefix))
    unit = (prefix / "lib/systemd/system/tailrace@.service").read_text()
    assert "\nExecStart=/opt/cdc/bin/tailrace run " in unit


def generate(home, what):
    (home / what).write_bytes(tailrace("--generate", what, cwd=home).stdout)
    return home / what


def test_the_manual_page_has_every_setting(tmp_path):
    page = generate(tmp_path, "man")
    assert shell("groff", "-man", "-ww", "-z", page, cwd=tmp_path, user=[]) == ""
    text = shell("groff", "-man", "-Tascii", "-P-cbou", page, cwd=tmp_path, user=[])
    keys = re.findall(
        r"^\| `([a-z][\w.]+)` \| ", (ROOT / "docs/job.md").read_text().split("## Patterns")[0], re.M
    )
    assert len(keys) > 100 and [key for key in keys if key not in text] == []
    assert "--by-cause" in text and "'shop.*'" in text


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("re", "resnapshot reset"),
        ("dirty ", "list replay discard"),
        ("status --w", "--watch"),
        ("status job.json --s", "--set --sink --state"),
        ("dirty list --by", "--by-cause"),
        ("run --format ", "json csv parquet flat debezium avro canal maxwell flink"),
        ("run --mode = sn", "snapshot"),
        ("run --set speed.c", "speed.channel="),
        ("run --set snapshot.lock =", "auto global tables none"),
        ("pool export --format ", "json sql"),
        ("dirty list --stage t", "transform"),
        ("--generate m", "man"),
        ("run job", ""),
    ],
)
def test_completion(tmp_path, typed, offered):
    script = (
        'source "$0"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _tailrace; echo "${COMPREPLY[@]}"'
    )
    command = ["bash", "-c", script, generate(tmp_path, "bash"), "tailrace", *typed.split(" ")]
    assert shell(*command, cwd=tmp_path, user=[]) == offered + "\n"


def test_the_completion_passes_shellcheck(tmp_path):
    assert (
        shell("shellcheck", "-s", "bash", generate(tmp_path, "bash"), cwd=tmp_path, user=[]) == ""
    )


def test_the_schema_is_current_and_fits_the_examples(tmp_path):
    assert SCHEMA.read_text() == generate(tmp_path, "schema").read_text(), "run: make format"
    validator = jsonschema.Draft7Validator(json.loads(SCHEMA.read_text()))
    validator.check_schema(validator.schema)
    for example in set((ROOT / "conf").glob("*.json")) - {SCHEMA}:
        validator.validate(json.loads(re.sub(r"^//.*", "", example.read_text(), flags=re.M)))
    pages = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    jobs = re.findall(
        r'```json\n(\{\s*"(?:name|mode|routes|guards|tasks|transforms)".*?)```', pages, re.S
    )
    assert len(jobs) > 4
    for text in jobs:
        validator.validate(json.loads(text))
    assert validator.is_valid({"speed": {"channel": "${CHANNELS}"}, "mode": None})
    for wrong in (
        {"sorce": {}},
        {"mode": "all"},
        {"speed": {"channel": 0}},
        {"routes": [{"too": 1}]},
        {"guards": [{"action": "frezee"}]},
        {"guards": [{"maxDeletedRows": "lots"}]},
        {"tasks": [{"stop": 5}]},
        {"alerts": 7},
    ):
        assert not validator.is_valid(wrong)
