//! `tile.scan`.
//!
//! A *run* is a stretch of neighbours that one thread holds. Each run is first reduced alone, and starts as a *span* of
//! its own. Spans are then doubled, one index bit at a time, until one covers the whole dimension. For each run we keep
//! the total of its span, and what comes before the run in that span. Last, each run is scanned, starting from that
//! prefix. Scanning it first would keep a second tile in registers wherever the source is used again.
//!
//! For the sums of 1 to 8, with two elements in each of four lanes:
//!
//! | step | lane 0 | lane 1 | lane 2 | lane 3 |
//! |---|---|---|---|---|
//! | totals of the runs | 3 | 7 | 11 | 15 |
//! | prefix and total, over lane bit 0 | 0, 10 | 3, 10 | 0, 26 | 11, 26 |
//! | and over lane bit 1 | 0, 36 | 3, 36 | 10, 36 | 21, 36 |
//! | result | 1, 3 | 6, 10 | 15, 21 | 28, 36 |

use tilewright_ir::ops::Scan;
use tilewright_ir::plan::Cooperation;
use tilewright_ir::{Attr, IntPredicate, Value};

use super::combiner::{Combiner, Item, LanePair};
use super::gather;
use crate::layout::{Layout, apply, dim_bits, dim_mask, union};
use crate::thread::{Thread, register_indices, register_type};

/// What a run knows of the span around it.
struct Span {
    prefix: Item,
    total: Item,
}

struct Scanner<'t> {
    combiner: Combiner<'t>,
    op: Scan,
    layout: Layout,
    /// The index bits within a run.
    run_bits: Vec<u32>,
    /// The other index bits along the scanned dimension, lowest first.
    span_bits: Vec<u32>,
    /// The layout without the bits within a run: it has one register for each run.
    runs: Layout,
}

pub fn scan(t: &Thread, op: Scan) {
    let combiner = Combiner::new(t, *op);
    let scanner = Scanner::new(combiner, op);
    let runs: Vec<Vec<usize>> = register_indices(&scanner.runs).map(|first| scanner.registers_of_run(first)).collect();
    let constant = |number: &Attr| t.bits(register_type(number.ty()), number.as_numbers().expect("a number")[0]);
    let identity: Item = op.identities().iter().map(constant).collect();

    let mut items = combiner.sources();
    let mut spans = Vec::new();
    for run in &runs {
        let add = |total: Item, &register: &usize| combiner.combine(&total, &items[register]);
        spans.push(Span { prefix: identity.clone(), total: run[1..].iter().fold(items[run[0]].clone(), add) });
    }

    spans = scanner.cover_cta(spans);
    if Cooperation::AcrossCtas.is_on(*op) {
        spans = scanner.join_ctas(&spans);
    }

    for (run, span) in runs.iter().zip(&spans) {
        let mut running = span.prefix.clone();
        for &register in run {
            running = combiner.combine(&running, &items[register]);
            items[register] = running.clone();
        }
    }
    combiner.set_results(&items);
}

impl<'t> Scanner<'t> {
    fn new(combiner: Combiner<'t>, op: Scan) -> Self {
        let layout = combiner.t.layout(op.operand(0));
        let mut run_bits = dim_bits(&op.operand(0).ty().shape(), op.dim());
        let in_registers = run_bits.iter().take_while(|bit| layout.registers.contains(bit)).count();
        let span_bits = run_bits.split_off(in_registers);
        let runs = layout.without_registers(union(&run_bits));
        Self { combiner, op, layout, run_bits, span_bits, runs }
    }

    /// The registers of the run that starts at this index, in the order of the scan.
    fn registers_of_run(&self, first: u32) -> Vec<usize> {
        let register_at = |position| self.layout.register_of(first | apply(&self.run_bits, position));
        let mut registers: Vec<usize> = (0..1 << self.run_bits.len()).map(register_at).collect();
        if self.op.reverse() {
            registers.reverse();
        }
        registers
    }

    /// Grows the spans until they cover the CTA's part of the dimension.
    fn cover_cta(&self, mut spans: Vec<Span>) -> Vec<Span> {
        let is_warps = |bit: &u32| self.layout.warps.contains(bit);
        let mut covered = Vec::new();
        // Neighbouring bits that warps hold go together, so that they cost one barrier.
        for bits in self.span_bits.chunk_by(|low, high| is_warps(low) && is_warps(high)) {
            spans = if is_warps(&bits[0]) {
                self.join_warps(&spans, bits, &covered)
            } else if let Some(lane_bit) = self.layout.lanes.iter().position(|&base| base == bits[0]) {
                spans.iter().map(|span| self.double_across_lanes(span, lane_bit)).collect()
            } else {
                self.double_across_registers(&spans, self.runs.register_of(bits[0]))
            };
            covered.extend(bits);
        }
        spans
    }

    /// Joins each run's span with that of the run whose number differs by `flipped`.
    fn double_across_registers(&self, spans: &[Span], flipped: usize) -> Vec<Span> {
        let combine = |earlier, later| self.combiner.combine(earlier, later);
        let mut doubled = Vec::new();
        for (run, own) in spans.iter().enumerate() {
            let other = &spans[run ^ flipped].total;
            let is_later = (run & flipped != 0) != self.op.reverse();
            doubled.push(if is_later {
                Span { prefix: combine(other, &own.prefix), total: combine(other, &own.total) }
            } else {
                Span { prefix: own.prefix.clone(), total: combine(&own.total, other) }
            });
        }
        doubled
    }

    fn double_across_lanes(&self, own: &Span, lane_bit: usize) -> Span {
        let combiner = self.combiner;
        let is_later = combiner.has_lane_bit(lane_bit, !self.op.reverse());
        let LanePair { other, combined } = combiner.across_lanes(&own.total, lane_bit, is_later);
        let after_other = combiner.combine(&other, &own.prefix);
        Span { prefix: combiner.select(is_later, &after_other, &own.prefix), total: combined }
    }

    /// Joins the spans of the warps that differ in these index bits. The spans already cover the bits `covered`.
    fn join_warps(&self, spans: &[Span], bits: &[u32], covered: &[u32]) -> Vec<Span> {
        let t = self.combiner.t;
        // Other warps may still be reading what an earlier join left in the scratch.
        if covered.iter().any(|bit| self.layout.warps.contains(bit)) {
            t.barrier();
        }
        let totals: Vec<Item> = spans.iter().map(|span| span.total.clone()).collect();
        let gathered = gather::from_warps(self.combiner, &totals, bits, covered);

        let weight = |base: &u32| bits.iter().position(|bit| bit == base).map_or(0, |place| 1 << place);
        let weights: Vec<u32> = self.layout.threads().iter().map(weight).collect();
        let position = t.thread_part(&weights);
        spans.iter().zip(&gathered).map(|(span, totals)| self.join_group(span, totals, position)).collect()
    }

    /// By now all runs of a line have the same total, so only that of the first is sent.
    fn join_ctas(&self, spans: &[Span]) -> Vec<Span> {
        let lines = self.runs.without_registers(dim_mask(&self.op.operand(0).ty().shape(), self.op.dim()));
        let total_of_line = |index| spans[self.runs.register_of(index)].total.clone();
        let totals: Vec<Item> = register_indices(&lines).map(total_of_line).collect();
        let gathered = gather::from_ctas(self.combiner, &totals, self.op.dim());

        let rank = self.combiner.t.rank();
        let join = |(span, index)| self.join_group(span, &gathered[lines.register_of(index)], rank);
        spans.iter().zip(register_indices(&self.runs)).map(join).collect()
    }

    /// `totals` has one item for each warp or CTA of a group, in which this one has `position`.
    fn join_group(&self, own: &Span, totals: &[Item], position: Value) -> Span {
        let (combiner, t) = (self.combiner, self.combiner.t);
        let is_own = |member: usize| t.compare(IntPredicate::Eq, position, t.i32(member as i64));
        let mut order: Vec<usize> = (0..totals.len()).collect();
        if self.op.reverse() {
            order.reverse();
        }
        // `earlier` ends as the running total just before this member. The first member does not use it.
        let mut total = totals[order[0]].clone();
        let mut earlier = total.clone();
        for &member in &order[1..] {
            earlier = combiner.select(is_own(member), &total, &earlier);
            total = combiner.combine(&total, &totals[member]);
        }
        let is_first = is_own(order[0]);
        let after_earlier = combiner.combine(&earlier, &own.prefix);
        Span { prefix: combiner.select(is_first, &own.prefix, &after_earlier), total }
    }
}
