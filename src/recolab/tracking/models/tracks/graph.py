"""`solver.onnx`: all of `BestFirstSolver` in ONNX's own operators, for any C++ framework.

The steps are those of the modules `competitors` and `selection`, with sorting and sums in place of
their loops over tracks. The hits are always a table (tracks, slots), in which -1 marks an unused
slot. Most flags are int64, 1 or 0, so that they can be summed.
"""

from typing import NamedTuple, Self

import numpy as np

from recolab.sparse.onnx.graph import DOUBLE, FLOAT, INT64, Value
from recolab.tracking.data.track_coverage import FEW_TRACKS, MEDIAN_ERRORS, SLACK, TrackCoverage
from recolab.tracking.data.tracks import MEASUREMENTS, NDF, OUTLIERS, REDUCED_CHI2
from recolab.tracking.models.tracks.selection import (
    DEMERIT_PER_MEASUREMENT,
    DEMERIT_PER_OUTLIER,
    HAND_RULE_SHARED_HITS,
)
from recolab.tracking.models.tracks.solvers import CLEANER_CUT, BestFirstSolver

_double = np.float64  # a Python float would become float32


class _Hits(NamedTuple):
    """The hits of tracks that stand in order of priority."""

    ids: Value  # (tracks, slots), numbered from 0; all unused slots share one number
    valid: Value  # (tracks, slots), 1 where a slot holds a hit


class _Queues(NamedTuple):
    """All slots sorted by hit and then by track, so that each hit has a queue of its tracks."""

    order: Value  # (tracks * slots,), the flat position of the slot at each place
    places: Value  # (tracks, slots), each slot's place in that order
    firsts: Value  # (tracks, slots), the place at which the queue of the slot's hit starts

    @classmethod
    def of(cls, ids: Value) -> Self:
        """Sort the slots of a table of hit numbers."""
        op, flat = ids.graph.op, ids.flatten()
        order = _argsort(flat)
        places = op("ScatterElements", order, order, _positions(order))
        sizes = op("ScatterElements", flat * 0, flat, flat * 0 + 1, reduction="add")
        starts = op("CumSum", sizes, 0, exclusive=1)
        return cls(order, op("Reshape", places, op("Shape", ids)), starts[ids])


def write_solver(model: BestFirstSolver, rows: Value, hit_table: Value) -> Value:
    """Write into a graph what `model.solve` does with one event.

    Args:
        model: The solver, whose networks and settings go into the graph.
        rows: The tracks' features, float32 (tracks, 8).
        hit_table: Each track's hit ids from the innermost on and then -1, int64 (tracks, slots).

    Returns:
        1 for each kept track and otherwise 0, int64 (tracks,).
    """
    graph, op = rows.graph, rows.graph.op
    count = rows.length()
    # One more track and one more slot, both without hits, keep every tensor from being empty.
    rows = op("Pad", rows, [0, 0, 1, 0])
    hit_table = _without_repeats(op("Pad", hit_table, [0, 0, 1, 1], -1))

    hand_order = _argsort(_hand_demerit(rows))
    is_long = rows.columns(MEASUREMENTS)[hand_order] >= float(model.min_measurements)
    eligible = op("Compress", hand_order, is_long | (hand_order >= count))
    distinct, copies = _distinct(hit_table, eligible)

    rows, hit_table = rows[distinct], hit_table[distinct]
    hits = _Hits(_numbered(hit_table), (hit_table >= 0).to(INT64))
    lengths = _row_sums(hits.valid).to(DOUBLE)
    allowance = (lengths * _double(model.max_shared_fraction)).to(INT64)

    wide_rows = op("Concat", rows, _describe_competitors(hits, copies), axis=1)
    best_first = _argsort(-model.reranker.write_onnx(wide_rows).flatten())
    ranked_hits = _Hits(hits.ids[best_first], hits.valid[best_first])
    accepted = _accept(ranked_hits, allowance[best_first])[_argsort(best_first)]
    chosen = (accepted > 0) & (distinct < count)

    verdict = _cleaned(model, rows, chosen).to(INT64)
    if model.coverage is not None:
        by_networks = verdict
        verdict = graph.either(
            _is_out_of_domain(model.coverage, rows, chosen),
            lambda: _accept(hits, allowance),  # the tracks stand in the hand rule's order
            lambda: by_networks,
            INT64,
        )
    kept = op("ScatterElements", hand_order * 0, distinct, verdict)
    return op("Slice", kept, [0], count)


def _cleaned(model: BestFirstSolver, rows: Value, chosen: Value) -> Value:
    """Drop from the boolean mask `chosen` the tracks that the cleaner takes for fakes."""
    if not model.clean:
        return chosen
    shortest = 0.0 if model.coverage is None else float(model.coverage.shortest)
    is_short = rows.columns(MEASUREMENTS) < shortest
    is_real = model.cleaner.write_onnx(rows).flatten() >= CLEANER_CUT
    return chosen & (is_short | is_real)


def _hand_demerit(rows: Value) -> Value:
    """Write `selection.hand_demerit`."""
    rows = rows.to(DOUBLE)
    chi2 = rows.columns(REDUCED_CHI2) * rows.columns(NDF)
    return (
        rows.graph.op("Min", chi2, _double(DEMERIT_PER_OUTLIER - 1))
        + rows.columns(OUTLIERS) * _double(DEMERIT_PER_OUTLIER)
        + rows.columns(MEASUREMENTS) * _double(DEMERIT_PER_MEASUREMENT)
    )


def _without_repeats(hit_table: Value) -> Value:
    """Put -1 in each slot that is unused, or whose hit an earlier slot of the track has."""
    is_spare = (hit_table < 0) | (_matches_so_far(hit_table) > 1)
    return hit_table.graph.op("Where", is_spare, -1, hit_table)


def _distinct(hit_table: Value, order: Value) -> tuple[Value, Value]:
    """Find the first track in `order` with each set of hits, and how many tracks have that set."""
    graph = hit_table.graph
    slot_count = graph.op("Shape", hit_table, start=1)
    hit_sets, _ = graph.op_with_outputs(2, "TopK", hit_table[order], slot_count)
    _, firsts, _, copies = graph.op_with_outputs(4, "Unique", hit_sets, axis=0, sorted=0)
    return order[firsts], copies


def _taken(accepted: Value, hits: _Hits, queues: _Queues) -> Value:
    """Flag each slot whose hit an earlier, accepted track has."""
    op = accepted.graph.op
    claims = (_column(accepted) * hits.valid).flatten()[queues.order]
    claims_before = op("CumSum", claims, 0, exclusive=1)
    return op("Min", claims_before[queues.places] - claims_before[queues.firsts], hits.valid)


def _accept(hits: _Hits, allowance: Value) -> Value:
    """Flag each track of whose hits earlier, accepted tracks took at most its `allowance`.

    A verdict depends on earlier ones alone, so revising all at once ends at the one answer.
    """
    graph, queues = allowance.graph, _Queues.of(hits.ids)

    def revise(accepted: Value) -> tuple[Value, Value]:
        lost = _row_sums(_taken(accepted, hits, queues))
        revised = (lost <= allowance).to(INT64)
        changes = _row_sums(graph.op("Abs", revised - accepted))
        return changes > 0, revised

    return graph.repeat(revise, allowance * 0, INT64)


def _describe_competitors(hits: _Hits, copies: Value) -> Value:
    """Write the columns `COMPETITOR_INPUTS`, for distinct tracks in the hand rule's order."""
    op, (ids, valid) = copies.graph.op, hits
    ranks, copies = _positions(ids), _column(copies)
    is_leader = _accept(hits, ranks * 0 + HAND_RULE_SHARED_HITS)
    taken = _taken(is_leader, hits, _Queues.of(ids))
    led = _column(is_leader) * valid  # the slots of the leaders

    first_leaders = _group_sums(ids, _column(ranks) * led * (1 - taken))
    takers = op("Where", taken > 0, first_leaders, -1)
    closest = op("GatherElements", takers, _first_largest(_matches_so_far(takers) * taken), axis=1)
    families = op("Where", _column(is_leader) > 0, _column(ranks), closest)

    hit_in_family = _numbered(ids * op("Size", ranks) + families)
    votes = _group_sums(hit_in_family, copies)
    family_sizes = _group_sums(families, copies).to(FLOAT)
    contested = _group_sums(ids, led) > _group_sums(hit_in_family, led)
    foreign = _group_sums(ids, copies) > votes
    counted = valid.to(FLOAT)
    support = op("Log", votes.to(FLOAT) / family_sizes) * counted
    columns = [
        op("ReduceSum", contested.to(FLOAT) * counted, [1]),
        op("ReduceSum", foreign.to(FLOAT) * counted, [1]),
        op("ReduceSum", support, [1]),
        op("GatherElements", support, _first_largest(valid), axis=1),
        op("Log", copies.to(FLOAT)),
        op("Log", family_sizes),
    ]
    return op("Concat", *columns, axis=1)


def _is_out_of_domain(coverage: TrackCoverage, rows: Value, chosen: Value) -> Value:
    """Write whether `coverage.mismatch` would find a difference in the `chosen` rows."""
    graph, op = rows.graph, rows.graph.op
    rows, count = rows.to(DOUBLE), _row_sums(chosen.to(INT64))
    measurements = rows.columns([MEASUREMENTS])
    dimensions = rows.columns([NDF]) / op("Max", measurements, _double(1))
    traits = op("Concat", measurements, dimensions, rows.columns([REDUCED_CHI2]), axis=1)
    traits += _column(~chosen).to(DOUBLE) * _double(1e30)  # so that the others sort last
    ascending, _ = graph.op_with_outputs(2, "TopK", traits, rows.length(), axis=0, largest=0)
    medians = (ascending[(count - 1) / 2] + ascending[count / 2]) / _double(2)

    quantiles = np.array(list(coverage.quantiles.values()), np.float64)
    half = _double(0.25) + _double(MEDIAN_ERRORS) / op("Sqrt", count.to(DOUBLE))
    low = _interpolate(quantiles, _double(0.5) - half) * _double(1 - SLACK)
    high = _interpolate(quantiles, _double(0.5) + half) * _double(1 + SLACK)
    outside = (medians < low) | (medians > high)
    return (_row_sums(outside.to(INT64)) > 0) & (count >= FEW_TRACKS)


def _interpolate(table: np.ndarray, level: Value) -> Value:
    """Give each row's value at `level`, where the table's columns run evenly from 0 to 1."""
    op, columns = level.graph.op, np.arange(table.shape[1], dtype=np.float64)
    place = op("Max", op("Min", level, _double(1)), _double(0)) * columns[-1]
    weights = op("Max", _double(1) - op("Abs", columns - place), _double(0))
    return _row_sums(table * weights)


def _argsort(keys: Value) -> Value:
    """Give the stable, ascending order of a vector."""
    return keys.graph.op_with_outputs(2, "TopK", keys, keys.length(), largest=0)[1]


def _positions(table: Value) -> Value:
    return table.graph.arange(table.length())


def _column(values: Value) -> Value:
    return values.unsqueeze(-1)


def _row_sums(table: Value) -> Value:
    return table.graph.op("ReduceSum", table, [-1], keepdims=0)


def _first_largest(counts: Value) -> Value:
    """Find the first slot with each row's largest count, as a column."""
    # Before 1.20, ONNX Runtime has no ArgMax of int64.
    return counts.graph.op("ArgMax", counts.to(FLOAT), axis=1)


def _numbered(keys: Value) -> Value:
    """Number the keys from 0, with the same number for equal keys."""
    graph = keys.graph
    _, _, numbers = graph.op_with_outputs(3, "Unique", keys)
    return graph.op("Reshape", numbers, graph.op("Shape", keys))


def _group_sums(groups: Value, values: Value) -> Value:
    """Give each element the sum of `values` over its group. Groups are numbered from 0."""
    op, flat = groups.graph.op, groups.flatten()
    each = op("Expand", values, op("Shape", groups)).flatten()
    return op("ScatterElements", flat * 0, flat, each, reduction="add")[groups]


def _matches_so_far(table: Value) -> Value:
    """Count, for each slot, the slots of its row up to itself that hold the same number."""
    slots = table.graph.arange(table.graph.op("Shape", table, start=1))
    same = _column(table).equals(table.unsqueeze(1)) & (slots <= _column(slots))
    return _row_sums(same.to(INT64))
