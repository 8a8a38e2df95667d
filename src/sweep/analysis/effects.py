"""What each factor does across datasets, whether that depends on another, and which factor matters most."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, product
from typing import Any

import numpy as np
import pandas as pd

from sweep.analysis.contrasts import verdicts
from sweep.analysis.duplicates import Distinct
from sweep.analysis.factors import Factor, level_means, varying_factors
from sweep.analysis.log import Log
from sweep.analysis.notes import NoTable, Note, caution, names
from sweep.analysis.options import Testing
from sweep.analysis.results import Effects, Shares
from sweep.analysis.settings import Settings
from sweep.analysis.usable import applicable, usable_scores
from sweep.arrays import Floats, Mask
from sweep.cell_table.conditions import Where, conditions
from sweep.cell_table.measures import Measure
from sweep.cell_table.selecting import masks, names_a_ratio, unchecked_masks
from sweep.cell_table.table import PAIRS, Cells, Keep
from sweep.errors import InputError, counted, listing
from sweep.stats.across_datasets import effect_of, gaps_between
from sweep.stats.descriptive import moments
from sweep.stats.multiple_comparisons import CORRECTIONS, friedman, rank_rows
from sweep.stats.signed_rank import signed_rank
from sweep.stats.variance import variance_shares

Row = dict[str, Any]
_COLUMNS = ["factor", "level", "reference", "metric", "n_datasets", "effect", "ci_low", "ci_high", "p", "p_adjusted"]
_NOTHING_VARIES = "No factor has two levels with a setting in common among these cells."
INTERACTIONS = "interactions"


@dataclass
class _Scores:
    """Those of one metric, in the settings that have any."""

    measure: Measure
    settings: Settings
    values: Floats  # by setting and split
    distinct: Distinct
    relative: bool

    @classmethod
    def of(cls, cells: Cells, measures: list[Measure], keep: Keep, log: Log) -> Iterator["_Scores"]:
        for measure, rows in applicable(cells, measures, keep, log):
            settings = Settings.of(cells, rows)
            values = settings.by_split(usable_scores(cells, measure, rows, log, finite=True))
            scored = np.asarray(~np.isnan(values).all(axis=1))
            if not scored.any():
                continue
            settings = settings.only(scored)
            distinct = Distinct(cells, settings.distinct_labels("dataset"))
            log.notes += distinct.notes()
            tasks = cells.coordinate("task")[np.unique(settings["dataset"])]
            yield cls(measure, settings, values[scored], distinct, any(map(measure.is_relative, tasks)))

    def gaps(self, factor: Factor, level: int, reference: int, within: Mapping[Factor, int]) -> tuple[Any, Mask]:
        """For each distinct dataset the two means, and the settings behind them."""
        own, of_reference, used = level_means(self.settings, self.values, factor, level, reference, within)
        return [self.distinct.mean(means) for means in (own, of_reference)], used


def effects(
    cells: Cells,
    measures: list[Measure],
    where: Where,
    log: Log,
    factors: Sequence[str] = (),
    reference: Where = None,
    by: Sequence[str] = (),
    testing: Testing = Testing("wilcoxon", "holm"),  # noqa: B008
) -> Effects:
    """By default for every factor that varies. A reference names its factor too, and `where` does not apply to it."""
    references = _references(cells, reference)
    chosen = list(dict.fromkeys([*(Factor.named(cells, name, "--factor") for name in factors), *references]))
    groups = [Factor.named(cells, name, "--by") for name in by]
    if both := [factor.name for factor in chosen if factor in groups]:
        raise InputError(f"--by {both[0]}: that is the factor itself. Name another one.")
    rows: list[Row] = []
    for scores in _Scores.of(cells, measures, _with_references(cells, where, references), log):
        wanted = chosen or [one for one in varying_factors(cells, scores.settings) if one not in groups]
        found = {one: _of_factor(scores, one, references.get(one), groups, testing, log) for one in wanted}
        of_algorithms = [own for factor, own in found.items() if factor.axis == "algorithm"]
        # Algorithms that differ in several parts at once can be compared only as wholes.
        if not chosen and of_algorithms and not any(of_algorithms):
            whole = Factor(cells, "algorithm")
            found[whole] = _of_factor(scores, whole, None, groups, testing, log)
        rows += chain.from_iterable(found.values())
    if not rows:
        raise NoTable(_NOTHING_VARIES, *log.notes, *log.warnings)
    table = pd.DataFrame(rows)
    table["level"], table["reference"] = (pd.Series([row[key] for row in rows], dtype=object) for key in _COLUMNS[1:3])
    log.notes[:0] = _method_notes(table, groups, testing)
    log.warnings += _warnings(table, testing)
    first = [*(group.column for group in groups), *_COLUMNS, "verdict", "scale"]
    table = table[[*first, *table.columns.drop([*first, "family"])]]
    return log.annotated(Effects(table, testing, [group.column for group in groups]), cells)


def _references(cells: Cells, reference: Where) -> dict[Factor, int]:
    found = {}
    for name, values in conditions(reference, "--reference"):
        factor = Factor.named(cells, name, "--reference")
        if factor.name == "algorithm" and any(names_a_ratio(cells, value) for value in values):
            raise InputError(
                f"--reference {name}={values[0]}: an effect compares algorithms at the same ratio. Leave out the "
                f"ratio, or compare across ratios with `rank --reference {values[0]}`."
            )
        levels = factor.levels_of_labels(masks(cells, {name: values}, "--reference")[factor.axis])
        if len(levels) > 1:
            raise InputError(f"--reference {name}: give one level, and not {listing(factor.levels[levels])}.")
        found[factor] = levels[0]
    return found


def _with_references(cells: Cells, where: Where, references: dict[Factor, int]) -> Keep:
    """A reference that `where` leaves out comes back, under those conditions that some of its labels meet."""
    keep = masks(cells, where)
    for factor, level in references.items():
        if (keep[factor.axis] & (labels := factor.labels_of(level))).any():
            continue
        for key, values in conditions(where):
            narrowed = labels & unchecked_masks(cells, {key: values})[factor.axis]
            labels = narrowed if narrowed.any() else labels
        keep[factor.axis] = keep[factor.axis] | labels
        if PAIRS in keep and factor.axis != "noise":
            keep[PAIRS] = keep[PAIRS] | (labels[:, None] if factor.axis == "ratio" else labels)
    return keep


def _of_factor(
    scores: _Scores, factor: Factor, reference: int | None, groups: list[Factor], testing: Testing, log: Log
) -> list[Row]:
    """A row for each level but the reference, within each level of the groups."""
    settings, metric = scores.settings, scores.measure.name
    levels = factor.levels_in(settings)
    if reference is None and levels:
        reference = factor.default_reference(settings)
    if reference is None or reference not in levels or len(levels) < 2:
        absent = "no two levels have" if reference in (None, *levels) else "the reference has no"
        log.note(f"{factor.name} is left out for {metric}, as {absent} scores among these cells.")
        return []
    group_levels = [np.unique(group.level_of(settings)).tolist() for group in groups]
    rows, unmatched, narrowed = [], [], dict[str, list[str]]()
    for level in (level for level in levels if level != reference):
        of_level, used = [], np.zeros(len(settings), bool)
        for within in (dict(zip(groups, own, strict=True)) for own in product(*group_levels)):
            means, behind = scores.gaps(factor, level, reference, within)
            if behind.any():
                used |= behind
                labels = {group.column: group.levels[own] for group, own in within.items()}
                labels |= {"factor": factor.column, "level": factor.levels[level]}
                of_level.append(labels | {"reference": factor.levels[reference]} | _tested(scores, means, testing, log))
        if not of_level:
            unmatched.append(factor.phrase(level))
            continue
        depends = {f"p_by_{one.column}": _dependence(scores, factor, level, reference, one) for one in groups}
        rows += [row | depends for row in of_level]
        ratios = settings.only(used).distinct_labels("ratio")
        of_either = settings.only(np.isin(factor.level_of(settings), (level, reference))).distinct_labels("ratio")
        if factor.axis == "algorithm" and len(ratios) < len(of_either):
            narrowed.setdefault(listing(f"{ratio:g}" for ratio in sorted(ratios)), []).append(factor.phrase(level))
    against = f"{factor.name} {factor.phrase(reference)}"
    if unmatched:
        log.note(f"Left out, as they share no setting with {against}: {listing(unmatched, 12)}.")
    for shared, phrases in narrowed.items():
        log.note(
            f"Set against {against} only at ratio {shared}, as they share no other: {listing(phrases, 12)}. "
            "`rank --across-ratios --reference` compares algorithms at different ratios."
        )
    return _with_verdicts(rows, groups, testing)


def _tested(scores: _Scores, means: Sequence[Floats], testing: Testing, log: Log) -> Row:
    gaps, slacks = gaps_between(means[0], means[1], scores.relative)
    known = ~np.isnan(gaps)
    if (undefined := ~known & ~np.isnan(means[0])).any():
        datasets = names(np.array(scores.distinct.names, object)[undefined], 12)
        text = f"left out of some effects, as a ratio of {scores.measure.name} needs two scores above 0: {datasets}."
        log.notes.append(caution(text))
    test = signed_rank(gaps[known], slacks[known])
    row: Row = {"metric": scores.measure.name, "n_datasets": int(known.sum())}
    row |= effect_of(gaps[known], scores.relative, testing.alpha)
    return row | {"p": test.p if known.sum() > 1 else np.nan, "leads": test.correlation * scores.measure.sign() > 0}


def _dependence(scores: _Scores, factor: Factor, level: int, reference: int, group: Factor) -> float:
    """The p for an effect that is the same at each level of the group, on the datasets that have them all."""
    found = []
    for its_level in np.unique(group.level_of(scores.settings)).tolist():
        means, behind = scores.gaps(factor, level, reference, {group: its_level})
        found += [gaps_between(means[0], means[1], scores.relative)] if behind.any() else []
    gaps, slacks = (np.column_stack(part) for part in zip(*found, strict=True))
    complete = ~np.isnan(gaps).any(axis=1)
    gaps, slacks = gaps[complete], slacks[complete].sum(axis=1)
    if min(gaps.shape) < 2:
        return np.nan
    if gaps.shape[1] > 2:
        return friedman(rank_rows(gaps)).p
    change = gaps[:, 0] - gaps[:, 1]
    return signed_rank(np.where(np.abs(change) <= slacks, 0, change), slacks).p


def _with_verdicts(rows: list[Row], groups: list[Factor], testing: Testing) -> list[Row]:
    """The rows are those of one factor and metric, which the correction covers."""
    if not rows:
        return rows
    correct, leads = CORRECTIONS[testing.correction], np.array([row.pop("leads") for row in rows])
    p = np.array([row["p"] for row in rows], float)
    added = {"p_adjusted": correct(p, None), "family": np.full(len(p), np.isfinite(p).sum())}
    added["verdict"] = verdicts(added, leads, testing, {"untested": np.isnan(p)})
    # A level's test of dependence stands in each of its rows, and counts once.
    of_level = pd.factorize(np.array([row["level"] for row in rows], object))[0]
    for column in (f"p_by_{group.column}" for group in groups):
        added[column] = correct(np.array([row[column] for row in rows], float), of_level)
    return [row | {column: values[i].item() for column, values in added.items()} for i, row in enumerate(rows)]


def _method_notes(table: pd.DataFrame, groups: list[Factor], testing: Testing) -> Iterator[Note]:
    yield Note(
        "On each dataset, a level and its reference are compared in the settings and splits that both have. The effect "
        f"is the Hodges-Lehmann estimate over the datasets, with Wilcoxon's unadjusted {testing.level} interval."
    )
    family = testing.corrected_for("the rows of each factor and metric")
    yield Note(f"Wilcoxon signed-rank test across datasets, two-sided, α = {testing.alpha:g}. {family}.")
    if any(table[f"p_by_{group.column}"].notna().any() for group in groups):
        yield Note(
            "Whether an effect depends on another factor is Friedman's test of the datasets' effects at its levels, "
            f"or for two levels Wilcoxon's. {testing.corrected_for('the levels of each factor')}."
        )


def _warnings(table: pd.DataFrame, testing: Testing) -> Iterator[Note]:
    for metric, rows in table.groupby("metric", sort=False):
        most = int(rows["n_datasets"].max())
        powerless = rows["factor"][[not testing.can_find(most, family) for family in rows["family"]]]
        if most < 2:
            yield Note(f"One dataset allows no test of {metric} across datasets. `compare` tests on each.")
        elif len(powerless):
            yield Note(
                f"With {counted(most, 'dataset')}, no effect of {listing(powerless.unique())} on {metric} is "
                "large enough for this test. Add datasets, or leave fewer levels with --where."
            )


def shares(cells: Cells, measures: list[Measure], where: Where, log: Log, factors: Sequence[str] = ()) -> Shares:
    """Each factor's share of the variance among a dataset's settings, as a mean over the datasets."""
    chosen, rows = [Factor.named(cells, name, "--factor") for name in factors], []
    for scores in _Scores.of(cells, measures, masks(cells, where), log):
        settings, means = scores.settings, moments(scores.values).mean
        if scores.relative:
            if (means <= 0).any():
                datasets = names(settings.labels("dataset")[means <= 0], 12)
                text = f"settings are left out where {scores.measure.name} has no logarithm, on {datasets}."
                log.notes.append(caution(text))
            means = np.log(np.where(means > 0, means, np.nan))
        own = chosen or varying_factors(cells, settings)
        levels = np.array([factor.level_of(settings) for factor in own]).reshape(len(own), len(settings))
        by_dataset = np.full((cells.size("dataset"), len(own) + 1), np.nan)
        for d in np.unique(settings["dataset"]).tolist():
            known = (settings["dataset"] == d) & ~np.isnan(means)
            by_dataset[d] = variance_shares(means[known], levels[:, known])
        found = scores.distinct.mean(by_dataset)
        if len(found := found[~np.isnan(found[:, 0])]) and own:
            order = [*np.argsort(-found[:, :-1].mean(axis=0), kind="stable"), len(own)]
            labels = [*(factor.column for factor in own), "the rest" if chosen else INTERACTIONS]
            described = {"metric": scores.measure.name, "n_datasets": len(found)}
            rows += [
                {"factor": labels[i], **described, "share": one.mean(), "share_min": one.min(), "share_max": one.max()}
                for i, one in zip(order, found.T[order], strict=True)
            ]
            scale = "the logarithm of " if scores.relative else ""
            log.note(
                f"A share is of the variance of {scale}{scores.measure.name} among a dataset's settings. Where factors "
                f"are not fully crossed, what they explain together goes to the first of {listing(labels[:-1])}."
            )
    if not rows:
        raise NoTable("The scores do not vary among the settings of any dataset.", *log.notes, *log.warnings)
    return log.annotated(Shares(pd.DataFrame(rows)), cells)
