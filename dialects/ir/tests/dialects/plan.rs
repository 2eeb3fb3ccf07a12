//! The plan's attributes cross between C++ and Rust by position, so the two must list their parameters alike.

use std::fmt::Debug;

use strum::IntoEnumIterator;
use tilewright_ir::plan::*;
use tilewright_ir::{Kind, Op, Session};

const PLANNED: &str = include_str!("../valid/plan.mlir");

fn find(module: Op, kind: Kind) -> Op {
    module.walk().into_iter().find(|op| op.kind() == kind).unwrap()
}

/// The op's attribute must read as `expected`, and `expected` must be written as that same attribute.
#[track_caller]
fn check<T: Attached + Clone + PartialEq + Debug>(op: Op, expected: T) {
    assert_eq!(T::on(op), Some(expected.clone()));
    let parsed = op.attribute(T::NAME);
    expected.attach(op);
    assert_eq!(op.attribute(T::NAME), parsed);
}

#[test]
fn each_parameter_reads_back() {
    let session = Session::default();
    let printed = session.parse(PLANNED, "plan.mlir").unwrap().text(false);
    let module = session.parse(&printed, "printed").unwrap();

    let entry = find(*module, Kind::Entry);
    let roles = vec![
        Role { task: Task::Compute, warps: 4, registers: 216 },
        Role { task: Task::Load, warps: 1, registers: 40 },
        Role { task: Task::Prefetch, warps: 1, registers: 32 },
        Role { task: Task::Idle, warps: 2, registers: 24 },
    ];
    check(
        entry,
        Plan {
            occupancy: 2,
            registers: 128,
            shared_bytes: 4096,
            merges_blocks: true,
            needs_all_registers: false,
            roles,
        },
    );
    check(entry, Progress { after: Step::Plan });
    check(entry, Cluster { ctas: 8 });
    check(entry, SharedRange { offset: 16, bytes: 48 });
    check(find(*module, Kind::For), LoopPlan { stages: 2, ping_pong: true });

    let load = find(*module, Kind::Load);
    let engine = Engine::CpAsync;
    check(
        load,
        CopyPlan { engine, stages: 3, ring: 5, multicast: 2, staging_bytes: 0, deferred: false, halved: false },
    );
    check(load, Vectors { dim: 1, width: 4, ragged: true, splits_rows: false, consecutive: 1 });
    check(load, InCluster { cooperation: Cooperation::SameTile });

    let mma = find(*module, Kind::Mma);
    let layout = session.ctx().layout([&[1], &[2, 4, 8, 0, 0], &[0]]);
    let unit = Unit::MmaSync;
    check(mma, MmaPlan { unit, lhs: Supply::Registers, rhs: Supply::SharedOnce, holds_lhs: true, stages: 0, layout });
    check(mma, Slot { stage: 1, order: 7 });

    let store = find(*module, Kind::Store);
    let engine = Engine::Tma;
    check(
        store,
        CopyPlan { engine, stages: 0, ring: 0, multicast: 1, staging_bytes: 512, deferred: true, halved: false },
    );
    check(store, Vectors { dim: 0, width: 2, ragged: false, splits_rows: true, consecutive: 8 });
}

/// C++ prints an enumeration's case by its number, and Rust by its name.
#[test]
fn each_case_has_the_same_name_in_both_languages() {
    fn prints<T: Attached>(op: Op, attribute: T, text: String) {
        attribute.attach(op);
        let printed = op.attribute(T::NAME).unwrap().to_string();
        assert!(printed.contains(&text), "`{text}` is not in {printed}");
    }
    let session = Session::default();
    let module = session.parse(PLANNED, "plan.mlir").unwrap();
    let (load, mma) = (find(*module, Kind::Load), find(*module, Kind::Mma));
    for after in Step::iter() {
        prints(load, Progress { after }, format!("<after = {after}>"));
    }
    for task in Task::iter() {
        prints(load, Role { task, warps: 1, registers: 24 }, format!("<{task},"));
    }
    for cooperation in Cooperation::iter() {
        prints(load, InCluster { cooperation }, format!("<{cooperation}>"));
    }
    for engine in Engine::iter() {
        prints(load, CopyPlan { engine, ..CopyPlan::of(load) }, format!("engine = {engine},"));
    }
    for unit in Unit::iter() {
        prints(mma, MmaPlan { unit, ..MmaPlan::of(mma) }, format!("unit = {unit},"));
    }
    for lhs in Supply::iter() {
        prints(mma, MmaPlan { lhs, ..MmaPlan::of(mma) }, format!("lhs = {lhs},"));
    }
}

#[test]
fn every_attribute_has_a_valid_example() {
    let definitions = include_str!("../../ods/SchedBase.td").split(": Sched_Attr<\"").skip(1);
    let mnemonics: Vec<_> = definitions.map(|rest| rest.split('"').nth(2).unwrap()).collect();
    assert!(mnemonics.contains(&"plan"));
    for mnemonic in mnemonics {
        assert!(PLANNED.contains(&format!("#sched.{mnemonic}<")), "#sched.{mnemonic} has no valid example");
    }
}
