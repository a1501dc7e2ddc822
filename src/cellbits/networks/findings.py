"""Everything that is said about an inferred ensemble: its tables, and a summary in words."""

from dataclasses import dataclass, replace

import pandas as pd

from cellbits.errors import some
from cellbits.networks.dynamics.endpoints import MOST_OTHERS
from cellbits.networks.ensemble import Ensemble
from cellbits.networks.knock_outs import describe_outcome
from cellbits.networks.ranking import Trust

#: Other fixed points are counted in this many networks, since each count is a search.
N_COUNTED = 21
#: A branch with less support is named as doubtful.
WEAK_BRANCH = 0.5


@dataclass(frozen=True)
class Findings:
    """An ensemble, its cells' groups and its tree's branches, with the tables worked out once."""

    ensemble: Ensemble
    groups: pd.Series
    branches: pd.DataFrame
    edges: pd.DataFrame
    broken_bits: pd.DataFrame
    left_out: pd.Series
    knock_outs: pd.DataFrame
    trust: Trust
    verified: bool
    other_fixed_points: pd.Series

    @classmethod
    def of(cls, ensemble: Ensemble, groups: pd.Series, branches: pd.DataFrame) -> "Findings":
        """Tabulate and verify the ensemble, and rank the factors."""
        checks = ensemble.verify(limit=0)[["fates_are_fixed", "paths_are_open"]]
        counted = replace(ensemble, models=ensemble.models[:N_COUNTED]).verify()
        return cls(
            ensemble,
            groups,
            branches,
            ensemble.edges(),
            ensemble.broken_bits(),
            ensemble.left_out(),
            ensemble.perturb(),
            ensemble.trust(),
            bool(checks.all(axis=None)),
            counted["other_fixed_points"],
        )

    @property
    def trusted(self) -> bool:
        """Whether the networks have a part in the score of every fate."""
        return self.verified and all(map(self.trust.holds_for, self.ensemble.tree.fates))

    def tables(self) -> dict[str, pd.DataFrame]:
        """The tables for people to open, by name."""
        return {
            "groups": self.groups.rename_axis("cell").to_frame("group"),
            "tree": self.branches.loc[self.ensemble.tree.groups],
            "states": self.ensemble.on.rename_axis("group"),
            "edges": self.edges,
            "broken_bits": self.broken_bits,
            "left_out": self.left_out.to_frame(),
            "knock_outs": self.knock_outs,
        }

    def verdict(self) -> list[str]:
        """How far to trust the networks, the weightiest sentence first."""
        if not self.verified:
            return ["Do not use these networks: some fail their own paths or fates."]
        median, n = self.other_fixed_points.median(), len(self.other_fixed_points)
        others = f"{MOST_OTHERS} or more" if median >= MOST_OTHERS else f"{median:.0f}"
        return [
            *describe_trust(self.trust, self.ensemble.tree.fates),
            "In every network the root reaches each fate and stays there, as it was built to. "
            f"Other resting states that it reaches, which no group shows: {others} (the median "
            f"of {n} network{'s' * (n > 1)}).",
        ]

    def tree_doubts(self) -> list[str]:
        """The groups that were left out, and the weak branches, a sentence each."""
        notes = []
        for group, (parent, cells, support, note) in self.branches.iterrows():
            if group not in self.ensemble.tree.groups:
                notes.append(f"Left out: {group} (n = {cells:,}), as {note}.")
            elif support < WEAK_BRANCH:
                why = f": {note}" if note else ""
                notes.append(f"Weak branch: {parent} → {group} (support {support:.2f}){why}.")
        return notes

    def misfits(self) -> list[str]:
        """What the networks leave out, break or overrule, a sentence each."""
        notes = []
        if n := self.groups.isna().sum():
            notes.append(f"Cells with no group or no counts, left out: {n:,}.")
        if pairs := [f"{own} is {other}" for other, own in self.ensemble.aliases.items()]:
            notes.append(f"Under another name in the prior: {some(pairs, 8)}.")
        if reasons := [f"{why} ({n:,})" for why, n in self.left_out.value_counts().items()]:
            notes.append(f"Genes that switch, left out: {'; '.join(reasons)}.")
        broken = self.broken_bits[self.broken_bits["first"]]
        bits = [f"{row.gene} in {row.group}" for row in broken.itertuples()]
        total = self.ensemble.configurations.size
        notes.append(
            f"Bits that the first network breaks, of {total:,}: {some(bits, 3) or 'none'}."
        )
        common = self.edges[self.edges["support"] >= 0.5]
        for origin, what in [("sign overruled", "Signs overruled"), ("added", "Edges added")]:
            rows = common[common["origin"] == origin].itertuples()
            if names := [f"{e.source} {'→' if e.sign > 0 else '⊣'} {e.target}" for e in rows]:
                notes.append(f"{what} in most networks: {some(names, 4)}.")
        return notes


def describe_trust(trust: Trust, fates: list[str]) -> list[str]:
    """Whether the fates are told apart, whether the prior beats chance, and what follows."""
    if trust.alike:
        sets = "; ".join(some(alike, 12) for alike in trust.alike)
        apart = [f"The networks do not tell these fates apart: {sets}."]
    else:
        apart = [f"The networks tell the {len(fates)} fates apart."] * (len(fates) > 1)
    fits = "better" if trust.beats_shuffles else "no better"
    chance = f"The prior fits the states {fits} than a shuffled one (p = {trust.p_value:.3f})."
    declined = [fate for fate in fates if not trust.holds_for(fate)]
    if not declined:
        return [*apart, chance, "So the networks' knock-outs count in the ranking."]
    where = "" if declined == fates else f" for {some(declined, 12)}"
    return [
        *apart,
        chance,
        f"So factors are ranked{where} by expression and their targets alone, and what the "
        "networks predict of a mutant is a guess.",
    ]


def describe_mutant(table: pd.DataFrame) -> list[str]:
    """A line for each fate in one mutant's table."""
    return [
        f"{row['fate']} {describe_outcome(row['outcome'], row.get('ends_as'))}"
        + f"; {row['lost']:.0%} of its own genes stay off" * pd.notna(row["lost"])
        for _, row in table.iterrows()
    ]


def describe_ranking(table: pd.DataFrame, n_shown: int) -> list[str]:
    """A line for each fate, with its factors of highest ``score``."""
    best = table[table["score"] > 0].groupby("fate").head(n_shown)
    return [f"{fate}: {', '.join(rows)}" for fate, rows in best.groupby("fate")["perturbation"]]
