"""Controls: what this machine gives from more threads when they share nothing."""

from report import Figures, Row


def rows(figures: Figures) -> list[Row]:
    return [
        figures.of("arithmetic", "Control: multiply-adds").threads(None),
        figures.of("streaming", "Control: reading memory").threads(None),
    ]
