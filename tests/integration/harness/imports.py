"""Job files of other programs."""

import json

from harness.job import only_error, tailrace

# Each takes clean text, and gives the bytes that some editor would save.
SAVED_AS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "no final newline": lambda text: text.rstrip().encode(),
    "blank lines": lambda text: ("\n\t\n" + text + "\n \n").encode(),
}


def save(home, document, name="job.json"):
    text = document if isinstance(document, str) else json.dumps(document, indent=2)
    (home / name).write_text(text)
    return name


def convert(home, document, *options, name="job.json"):
    """The job, and the log."""
    done = tailrace("convert", save(home, document, name), *options, cwd=home)
    return json.loads(done.stdout), done.log


def refusal(home, document, *options):
    """Is the same for both commands."""
    errors = [
        only_error(tailrace(command, save(home, document), *options, cwd=home, code=2))
        for command in ("run", "convert")
    ]
    assert len({error.partition(" error: ")[2] for error in errors}) == 1
    return errors[0]


def assert_same_however_saved(home, text, name):
    clean = convert(home, text, name=name)[0]
    for way, encode in SAVED_AS.items():
        (home / name).write_bytes(encode(text))
        assert json.loads(tailrace("convert", name, cwd=home).stdout) == clean, way
