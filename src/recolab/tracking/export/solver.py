"""`solver.onnx`: all of `BestFirstSolver` in ONNX's own operators, for any C++ framework.

onnxscript turns these functions into graphs, and never runs them. `hits` is always a table
(tracks, slots), whose `valid` slots hold a hit. The steps are those of `tracks.rivals` and
`tracks.selection`, with sorting and sums in place of the loops over tracks.
"""

import numpy as np
import onnx
from onnx import TensorProto
from onnx.numpy_helper import from_array
from onnxscript import FLOAT, INT64, script
from onnxscript import opset17 as op

from recolab.tracking.export.tracing import assemble, networks
from recolab.tracking.models.solvers import CLEANER_CUT, BestFirstSolver
from recolab.tracking.tracks.candidates import MEASUREMENTS, NDF, OUTLIERS, REDUCED_CHI2
from recolab.tracking.tracks.coverage import FEW_TRACKS, MEDIAN_ERRORS, SLACK
from recolab.tracking.tracks.selection import HAND_RULE_SHARED_HITS

_WHOLE, _REAL, _DOUBLE = TensorProto.INT64, TensorProto.FLOAT, TensorProto.DOUBLE


def solver_graph(
    model: BestFirstSolver, reranker: onnx.ModelProto, cleaner: onnx.ModelProto
) -> onnx.ModelProto:
    known = model.coverage
    least = model.min_measurements
    fraction = from_array(np.array(model.max_shared_fraction, np.float64))
    cleaner_cut = CLEANER_CUT if model.clean else 0.0
    shortest = float(known.shortest) if known else 0.0
    anything = [[-1e30] * 2 + [1e30] * 2] * 3
    quantiles = from_array(np.array(list(known.quantiles.values()) if known else anything, float))

    @script()
    def solver(x: FLOAT["tracks", 8], hits: INT64["tracks", "slots"]) -> INT64["tracks"]:
        # One more track and one more slot, both without hits, keep every tensor from being empty.
        count = op.Shape(x, end=1)
        rows = op.Pad(x, [0, 0, 1, 0])
        lists = _without_repeats(op.Pad(hits, [0, 0, 1, 1], -1))
        order = _argsort(_hand_demerit(rows))
        is_real = order < count
        is_long = op.Gather(op.Gather(rows, MEASUREMENTS, axis=1), order) >= least
        distinct, copies = _distinct(lists, op.Compress(order, is_long | op.Not(is_real)))

        rows, lists = op.Gather(rows, distinct), op.Gather(lists, distinct)
        ids, valid = _numbered(lists), op.Cast(lists >= 0, to=_WHOLE)
        lengths = op.Cast(_across(valid), to=_DOUBLE)
        allowance = op.Cast(lengths * op.Constant(value=fraction), to=_WHOLE)
        scores = networks.Reranker(op.Concat(rows, _rivals(ids, valid, copies), axis=1))
        best = _argsort(-op.Reshape(scores, [-1]))
        ranked = _accept(op.Gather(ids, best), op.Gather(valid, best), op.Gather(allowance, best))
        chosen = (op.Gather(ranked, _argsort(best)) > 0) & (distinct < count)

        is_short = op.Gather(rows, MEASUREMENTS, axis=1) < shortest
        is_clean = is_short | (op.Reshape(networks.Cleaner(rows), [-1]) >= cleaner_cut)
        if _is_unusual(rows, chosen, op.Constant(value=quantiles)):
            verdict = _accept(ids, valid, allowance)  # they are in the hand rule's order
        else:
            verdict = op.Cast(chosen & is_clean, to=_WHOLE)
        kept = op.Slice(op.ScatterElements(order * 0, distinct, verdict), [0], count)
        return kept

    return assemble(solver, {"Reranker": reranker, "Cleaner": cleaner})


@script()
def _argsort(keys):
    """Stable and ascending."""
    _, order = op.TopK(keys, op.Shape(keys), largest=0)
    return order


@script()
def _positions(table):
    return op.Range(0, op.Gather(op.Shape(table), 0), 1)


@script()
def _column(values):
    return op.Unsqueeze(values, [-1])


@script()
def _across(table):
    return op.ReduceSum(table, [-1], keepdims=0)


@script()
def _first_largest(counts):
    """Its slot in each row, as a column. Before 1.20, ONNX Runtime has no ArgMax of int64."""
    return op.ArgMax(op.Cast(counts, to=_REAL), axis=1)


@script()
def _numbered(keys):
    """From 0, the same for equal keys."""
    _, _, numbers, _ = op.Unique(keys)
    return op.Reshape(numbers, op.Shape(keys))


@script()
def _totals(groups, values):
    """For each element, the sum of `values` over its group. Groups are numbered from 0."""
    flat = op.Reshape(groups, [-1])
    each = op.Reshape(op.Expand(values, op.Shape(groups)), [-1])
    return op.Gather(op.ScatterElements(flat * 0, flat, each, reduction="add"), groups)


@script()
def _matches_so_far(table):
    """For each slot, how many slots of its row up to itself hold the same."""
    slots = op.Range(0, op.Gather(op.Shape(table), 1), 1)
    same = op.Equal(_column(table), op.Unsqueeze(table, [1])) & (slots <= _column(slots))
    return _across(op.Cast(same, to=_WHOLE))


@script()
def _without_repeats(hits):
    return op.Where((hits < 0) | (_matches_so_far(hits) > 1), -1, hits)


@script()
def _hand_demerit(rows):
    wide = op.Cast(rows, to=_DOUBLE)
    chi2 = op.Gather(wide, REDUCED_CHI2, axis=1) * op.Gather(wide, NDF, axis=1)
    outliers, measurements = (
        op.Gather(wide, OUTLIERS, axis=1),
        op.Gather(wide, MEASUREMENTS, axis=1),
    )
    return op.Min(chi2, 9999.0) + 1e4 * outliers - 1e7 * measurements


@script()
def _distinct(hits, order):
    """The first track in `order` with each set of hits, and how many have that set."""
    sets, _ = op.TopK(op.Gather(hits, order), op.Shape(hits, start=1))
    _, firsts, _, copies = op.Unique(sets, axis=0, sorted=0)
    return op.Gather(order, firsts), copies


@script()
def _queues(ids):
    """With all slots sorted by hit and then by track: each slot's place, and its hit's first."""
    flat = op.Reshape(ids, [-1])
    order = _argsort(flat)
    places = op.ScatterElements(order, order, _positions(order))
    sizes = op.ScatterElements(flat * 0, flat, flat * 0 + 1, reduction="add")
    firsts = op.Gather(op.CumSum(sizes, 0, exclusive=1), ids)
    return order, op.Reshape(places, op.Shape(ids)), firsts


@script()
def _taken(accepted, valid, order, places, firsts):
    """1 for each slot whose hit an earlier, accepted track has."""
    claims = op.Gather(op.Reshape(_column(accepted) * valid, [-1]), order)
    before = op.CumSum(claims, 0, exclusive=1)
    return op.Min(op.Gather(before, places) - op.Gather(before, firsts), valid)


@script()
def _accept(ids, valid, allowance):
    """1 for each track of whose hits earlier, accepted tracks took at most its `allowance`.

    A verdict depends on earlier ones alone, so revising all at once ends at the one answer.
    """
    order, places, firsts = _queues(ids)
    accepted = _positions(ids) * 0
    changed = op.Size(accepted) > 0
    while changed:
        lost = _across(_taken(accepted, valid, order, places, firsts))
        revised = op.Cast(lost <= allowance, to=_WHOLE)
        changed = _across(op.Abs(revised - accepted)) > 0
        accepted = op.Identity(revised)
    return accepted


@script()
def _rivals(ids, valid, copies):
    """`RIVAL_INPUTS`, for tracks in the hand rule's order."""
    ranks = _positions(ids)
    leads = _accept(ids, valid, ranks * 0 + HAND_RULE_SHARED_HITS)
    order, places, firsts = _queues(ids)
    taken, led = _taken(leads, valid, order, places, firsts), _column(leads) * valid
    owners = op.Where(taken > 0, _totals(ids, _column(ranks) * led * (1 - taken)), -1)
    closest = op.GatherElements(owners, _first_largest(_matches_so_far(owners) * taken), axis=1)
    families = op.Where(_column(leads) > 0, _column(ranks), closest)

    in_family = _numbered(ids * op.Size(ranks) + families)
    votes = _totals(in_family, _column(copies))
    sizes = op.Cast(_totals(families, _column(copies)), to=_REAL)
    contested = op.Cast(_totals(ids, led) > _totals(in_family, led), to=_REAL)
    foreign = op.Cast(_totals(ids, _column(copies)) > votes, to=_REAL)
    counted = op.Cast(valid, to=_REAL)
    support = op.Log(op.Cast(votes, to=_REAL) / sizes) * counted
    return op.Concat(
        op.ReduceSum(contested * counted, [1]),
        op.ReduceSum(foreign * counted, [1]),
        op.ReduceSum(support, [1]),
        op.GatherElements(support, _first_largest(valid), axis=1),
        op.Log(op.Cast(_column(copies), to=_REAL)),
        op.Log(sizes),
        axis=1,
    )


@script()
def _interpolate(table, level):
    """Each row's value at `level`, where its columns run evenly from 0 to 1."""
    columns = op.CastLike(_positions(op.Transpose(table)), table)
    place = op.Max(op.Min(level, 1.0), 0.0) * op.ReduceMax(columns)
    return _across(table * op.Max(1.0 - op.Abs(columns - place), 0.0))


@script()
def _is_unusual(rows, chosen, quantiles):
    """As `TrackCoverage.mismatch`, of the `chosen` rows."""
    wide, count = op.Cast(rows, to=_DOUBLE), _across(op.Cast(chosen, to=_WHOLE))
    measurements = _column(op.Gather(wide, MEASUREMENTS, axis=1))
    dimensions = _column(op.Gather(wide, NDF, axis=1)) / op.Max(measurements, 1.0)
    traits = op.Concat(
        measurements, dimensions, _column(op.Gather(wide, REDUCED_CHI2, axis=1)), axis=1
    )
    last = op.Cast(op.Not(_column(chosen)), to=_DOUBLE) * 1e30
    ascending, _ = op.TopK(traits + last, op.Shape(rows, end=1), axis=0, largest=0)
    medians = (op.Gather(ascending, (count - 1) / 2) + op.Gather(ascending, count / 2)) / 2.0
    half = 0.25 + MEDIAN_ERRORS / op.Sqrt(op.Cast(count, to=_DOUBLE))
    low, high = _interpolate(quantiles, 0.5 - half), _interpolate(quantiles, 0.5 + half)
    outside = (medians < low - SLACK * low) | (medians > high + SLACK * high)
    return (_across(op.Cast(outside, to=_WHOLE)) > 0) & (count >= FEW_TRACKS)
