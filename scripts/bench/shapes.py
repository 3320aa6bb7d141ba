"""Tables of other shapes than the orders, where a slow path would show."""

from dataclasses import dataclass

# A type, and its value for the key k.
WIDE_KINDS = [
    ("INT", "CRC32(k + {n}) % 1000000"),
    ("VARCHAR(40)", "LEFT(MD5(k + {n}), 4 + (k + {n}) % 20)"),
    ("DECIMAL(14, 4)", "CRC32(k + {n}) / 1000"),
    ("DATETIME", "'2024-01-01' + INTERVAL k * {n} SECOND"),
    ("BIGINT", "IF((k + {n}) % 3, CRC32(k) * {n}, NULL)"),
    ("DOUBLE", "CRC32(k + {n}) / 7e0"),
    ("TINYINT", "(k + {n}) % 100"),
    ("VARBINARY(32)", "UNHEX(MD5(k + {n}))"),
]
WIDE_COLUMNS = 200

LINE_ITEM = """JSON_OBJECT('sku', LEFT(MD5(k + {n}), 12), 'quantity', (k + {n}) % 9,
    'price', CRC32(k + {n}) % 100000 / 1e2, 'gift', k % 2 = 0,
    'title', CONCAT('A "fine" item, número ', k + {n}), 'tags', JSON_ARRAY('red', 'sale', {n}))"""
LINE_ITEMS = ", ".join(LINE_ITEM.format(n=n) for n in range(8))
DOCUMENT = f"""JSON_OBJECT('order', k, 'coupon', NULL, 'items', JSON_ARRAY({LINE_ITEMS}),
    'customer', JSON_OBJECT('name', MD5(k), 'address', CONCAT(k, ' High Street\\nLondon')))"""

CHINESE = "请把包裹放在东门的保安室，工作日晚上六点以后再打电话联系收件人，谢谢。"


@dataclass
class Shape:
    name: str
    rows: int
    columns: list[tuple[str, str]]

    def create(self) -> str:
        columns = ", ".join(f"c{n} {kind}" for n, (kind, _) in enumerate(self.columns))
        return f"CREATE TABLE bench.{self.name} (id INT PRIMARY KEY, {columns})"

    def fill(self) -> str:
        """A thousand rows to a transaction."""
        values = ", ".join(value for _, value in self.columns)
        return "".join(
            f"INSERT INTO bench.{self.name} SELECT k, {values}"
            f" FROM (SELECT {first} + i AS k FROM bench._thousand) AS keys_;\n"
            for first in range(0, self.rows, 1000)
        )


def wide_column(n: int) -> tuple[str, str]:
    kind, value = WIDE_KINDS[n % len(WIDE_KINDS)]
    return kind, value.format(n=n)


SHAPES = [
    Shape("wide", 100_000, [wide_column(n) for n in range(WIDE_COLUMNS - 1)]),
    Shape("documents", 200_000, [("JSON", DOCUMENT)]),
    Shape(
        "gbk",
        1_000_000,
        [
            ("CHAR(10) CHARSET gbk", f"SUBSTRING('{CHINESE}', 1 + k % 30, 3)"),
            ("VARCHAR(80) CHARSET gbk", "CONCAT('北京市朝阳区建国路', k % 999, '号 Tower B')"),
            ("TEXT CHARSET gbk", f"CONCAT(REPEAT('{CHINESE}', 1 + k % 3), LEFT(MD5(k), 8))"),
        ],
    ),
]
