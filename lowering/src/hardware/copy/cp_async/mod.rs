//! `cp.async`, from sm_80: each thread copies vectors of 4 to 16 bytes into shared memory, and goes on meanwhile.
//!
//! Each vector has an address of its own, so it serves gathers as well as views.

pub mod emit;
pub mod predicate;

use tilewright_ir::ops::{Gather, View, Wait};
use tilewright_ir::plan::Engine;
use tilewright_ir::{Element, Kind, Op, Padding};

use super::engine::{Completion, CopyEngine, PlannedCopy};
use crate::Target;
use crate::analysis::access::{Vector, is_ragged, nonzero_padding};
use crate::analysis::facts::Facts;
use crate::analysis::flow;
use crate::decision::{Feature, Reason};
use crate::layout::element_bytes;
use crate::target::speeds::Speeds;
use crate::target::usage::Cost;
use crate::thread::Thread;

const LEAST_VECTOR_BYTES: usize = 4;

pub struct CpAsync;

impl CopyEngine for CpAsync {
    fn kind(&self) -> Engine {
        Engine::CpAsync
    }

    fn feature(&self) -> Feature {
        Feature::CpAsync
    }

    fn obstacle(&self, access: Op, target: &Target, _: &Facts) -> Option<Reason> {
        if !target.has_ampere_units {
            return Some(Reason::NotOnTarget);
        }
        let pads_with_zero = match access.kind() {
            // Threads put any other padding in as they read the ring, but an mma reads it as it is.
            Kind::Gather => nonzero_padding(Gather(access)).is_none() || flow::mmas_fed_by(access).is_empty(),
            Kind::Load => matches!(View::of(access.operand(0)).padding(), None | Some(Padding::Zero)),
            _ => return Some(Reason::NotALoad),
        };
        let vector = Vector::of(access);
        if vector.width * element_bytes(vector.tile) < LEAST_VECTOR_BYTES {
            Some(Reason::NoAlignedWords)
        } else if vector.tile.element().is_none_or(|element| element == Element::I1) {
            Some(Reason::NeedsRegisters)
        } else if !pads_with_zero {
            Some(Reason::PaddingNotZero)
        } else if access.kind() == Kind::Gather && is_ragged(access) {
            // A copy can stop early, at a view's edge, but cannot skip elements in the middle.
            Some(Reason::MaskSplitsVectors)
        } else {
            None
        }
    }

    fn completion(&self) -> Completion {
        Completion::CommitGroups
    }

    fn most_stages(&self) -> usize {
        4
    }

    fn working_registers(&self) -> usize {
        4
    }

    fn cost(&self, copy: &PlannedCopy, speeds: &Speeds) -> Cost {
        Cost {
            threads: speeds.instructions(copy.thread_instructions()),
            background: copy.traffic(speeds),
            latency: speeds.memory_latency(copy.miss_rate),
        }
    }

    fn emit(&self, t: &Thread, op: Op) {
        emit::fill(t, op);
    }

    fn emit_wait(&self, t: &Thread, op: Wait) {
        emit::wait(t, op);
    }
}
