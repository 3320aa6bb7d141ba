"""Random DDL. Much of it is refused, and the server decides which."""

from harness.servers import quote

TABLES = ["a", "b", "c", "key", "x y`z"]
COLUMNS = ["id", "n", "v", "w", "first", "after", "Größe", "a,b", "1e", "comment", "period"]
INDEXES = ["n", "v", "v_2", "i", "J"]
NARROW, WIDE = ["latin1", "utf8", "utf8mb4", "gbk", "cp1251", "binary"], ["ucs2", "utf16"]
COLLATIONS = ["latin1_bin", "utf8mb4_unicode_ci", "utf8_bin", "cp1251_general_ci"]
MODES = ["", "", "STRICT_ALL_TABLES", "ANSI", "NO_BACKSLASH_ESCAPES", "REAL_AS_FLOAT"]
NUMBERS = """INT, INT(3) UNSIGNED, INT1, BOOL, MIDDLEINT ZEROFILL, INT8 SIGNED, SMALLINT, SERIAL,
    DEC, NUMERIC(7), FIXED(9;3) UNSIGNED, FLOAT, FLOAT(30), FLOAT(7;2), REAL, DOUBLE PRECISION,
    BIT, BIT(9), YEAR, DATE, TIME(3), DATETIME, TIMESTAMP, TIMESTAMP(6), JSON, POINT,
    BINARY, VARBINARY(300), BLOB(300), TINYBLOB, LONG VARBINARY, NCHAR(3), NVARCHAR(7)"""
TEXTS = """CHAR, CHAR(90), CHARACTER VARYING(20), VARCHAR(100), VARCHAR(30000), TEXT, TEXT(100),
    TINYTEXT, LONG, LONGTEXT, ENUM('x';'it''s';'b\\\\c '), SET('p';'q)'), ENUM('1';'2')"""


def listed(text):
    return [item.strip().replace(";", ",") for item in text.split(",")]


class Writer:
    """Writes one statement about the tables as they are: their columns, by table."""

    def __init__(self, chance, db, tables):
        self.chance, self.db, self.tables = chance, db, tables
        self.mode = chance.choice(MODES + ["ORACLE", "MAXDB"] * db.mariadb)
        self.table = self.one(*tables or TABLES)
        self.columns = [column["name"] for column in tables.get(self.table, [])]

    def one(self, *choices):
        choice = self.chance.choice(choices)
        return choice() if callable(choice) else choice

    def maybe(self, *choices, odds=0.25):
        return self.one(*choices) if self.chance.random() < odds else ""

    def guard(self, words):
        return self.maybe(words) if self.db.mariadb else ""

    def name(self, text):
        if text.isalpha() and text != "key" and self.chance.random() < 0.6:
            return text
        return f'"{text}"' if self.mode in ("ANSI", "ORACLE") else quote(text)

    def old_table(self):
        return self.maybe(f"{self.db.name}.") + self.name(self.table)

    def new_table(self):
        return self.name(self.one(*[name for name in TABLES if name not in self.tables] or TABLES))

    def old_column(self):
        return self.name(self.chance.choice([str.title, str, str])(self.one(*self.columns)))

    def new_column(self):
        name = self.one(*[name for name in COLUMNS if name not in self.columns] or COLUMNS)
        self.columns.append(name)
        return self.name(name)

    def charset(self):
        return self.one(
            f"{self.one('CHARSET', 'CHARACTER SET')} {self.one(*NARROW, *WIDE)}",
            f"COLLATE {self.one(*COLLATIONS)}",
        )

    def definition(self):
        own = ["UUID", "INET6", "TEXT COMPRESSED"] * self.db.mariadb
        text = (
            self.one(*listed(TEXTS))
            + " "
            + self.maybe(self.charset, self.charset, "BINARY", "ASCII", "BYTE", odds=0.5)
        )
        words = [
            self.one(self.one(*listed(NUMBERS), *own), text, "INT"),
            self.maybe("AS (7)", "GENERATED ALWAYS AS (1 + 1) STORED", odds=0.05),
            self.maybe("NOT NULL", "NOT NULL", "NULL", "DEFAULT NULL", "DEFAULT '1'", odds=0.6),
            self.maybe("UNIQUE", "UNIQUE KEY", "PRIMARY KEY", "INVISIBLE", odds=0.15),
            self.maybe("COMMENT 'a, DROP v'", "/* , DROP v */", "/*!99999 NOT NULL */", "-- ,\n"),
        ]
        return " ".join(words)

    def placed(self, *names):
        place = self.maybe("FIRST", f"AFTER {self.old_column()}", odds=0.5)
        return f"{self.one(*names)} {self.definition()} {place}"

    def parts(self):
        part = (self.old_column() + self.maybe("(2)", " DESC") for _ in range(self.one(1, 1, 2)))
        return f"({', '.join(part)})"

    def index(self):
        name = self.maybe(*INDEXES, odds=0.5)
        return self.one(
            f"PRIMARY KEY {self.parts()}",
            f"UNIQUE {self.maybe('KEY', 'INDEX')} {name} {self.parts()} {self.maybe('USING HASH')}",
            f"CONSTRAINT {name} UNIQUE {self.parts()}",
            f"KEY {self.guard('IF NOT EXISTS')} {name} {self.parts()}",
            f"UNIQUE {name} (({self.old_column()} + 1))",
            f"CONSTRAINT {name} CHECK (1 > 0)",
        )

    def index_name(self):
        return self.one(self.one(*INDEXES), self.old_column)

    def convert(self):
        """Not between sets that write ASCII differently, where the server ruins its own labels."""
        labelled = [c["charset"] for c in self.tables[self.table] if "'" in c["type"]]
        if set(labelled) & set(WIDE):
            return "FORCE"
        return "CONVERT TO CHARSET " + self.one(*NARROW, *([] if labelled else [*WIDE, "DEFAULT"]))

    def rename(self):
        """Copying a table whose file name is encoded, MariaDB leaves the old one behind."""
        if self.chance.random() < 0.7 or (self.db.mariadb and " " in self.table):
            return "FORCE"
        return f"RENAME {self.maybe('TO', 'AS')} {self.new_table()}"

    def clause(self):
        word, exists = self.maybe("COLUMN"), self.guard("IF EXISTS")
        either = (self.new_column, self.old_column)
        return self.one(
            lambda: f"ADD {word} {self.guard('IF NOT EXISTS')} {self.placed(self.new_column)}",
            lambda: f"ADD ({self.new_column()} {self.definition()}, {self.new_column()} INT)",
            lambda: f"DROP {word} {exists} {self.old_column()}",
            lambda: f"DROP {self.old_column()}",
            lambda: f"MODIFY {word} {exists} {self.placed(self.old_column)}",
            lambda: f"CHANGE {word} {exists} {self.old_column()} {self.placed(*either)}",
            lambda: f"RENAME COLUMN {self.old_column()} TO {self.one(*either)}",
            lambda: f"ALTER {word} {self.old_column()} {self.one('DROP DEFAULT', 'SET DEFAULT 1')}",
            lambda: f"ADD {self.index()}",
            lambda: f"ADD {self.index()}",
            lambda: f"DROP {self.one('KEY', 'INDEX', 'CONSTRAINT')} {exists} {self.index_name()}",
            lambda: f"RENAME KEY {self.index_name()} TO {self.one(*INDEXES)}",
            lambda: self.one("DROP PRIMARY KEY", "FORCE", "ALGORITHM = COPY", "COMMENT 'RENAME b'"),
            lambda: f"{self.maybe('DEFAULT')} {self.charset()}",
            self.convert,
            self.rename,
        )

    def alter(self):
        return f"ALTER TABLE {self.old_table()} " + ", ".join(
            self.clause() for _ in range(self.one(1, 1, 2, 3))
        )

    def create(self):
        self.columns = []
        parts = [f"{self.new_column()} {self.definition()}" for _ in range(self.one(2, 3, 5))]
        parts += [self.index() for _ in range(self.one(0, 1, 2))]
        self.chance.shuffle(parts)
        name = self.one(
            self.new_table, self.new_table, lambda: f"IF NOT EXISTS {self.name(self.one(*TABLES))}"
        )
        body = f"({', '.join(parts)}) {self.maybe(self.charset)}"
        return f"CREATE {self.guard('OR REPLACE')} TABLE {name} {body}"

    def other(self):
        old, new, second = self.old_table(), self.new_table(), self.name(self.one(*TABLES))
        return self.one(
            f"CREATE TABLE {new} LIKE {old}",
            f"CREATE TABLE {new} SELECT * FROM {old} LIMIT 0",
            f"RENAME TABLE {old} TO {new}",
            f"RENAME TABLE {old} TO _spare, {second} TO {old}, _spare TO {second}",
            f"DROP TABLE IF EXISTS {old}, {second}",
            f"DROP TABLE {old}",
            f"CREATE UNIQUE INDEX {self.one(*INDEXES)} ON {old} {self.parts()}",
            f"DROP INDEX {self.index_name()} ON {old}",
            f"ALTER DATABASE {self.charset()}",
        )

    def statement(self):
        if len(self.tables) < 2:
            return self.create()
        return self.one(self.create, self.other, self.other, *[self.alter] * 8)
