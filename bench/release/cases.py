"""What is compared between two builds: the cases of the table, and the engine's training step."""

from dataclasses import dataclass

from bench.table.cases import Case, all_cases


@dataclass(frozen=True)
class Training:
    name: str
    ranks: int
    threads: int = 1


AnyCase = Case | Training


def every_case() -> list[AnyCase]:
    return [*all_cases().values(), Training("engine", 1), Training("engine-ranks-2", 2)]
