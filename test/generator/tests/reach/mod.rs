//! Rare forms that the generator must keep reaching. They are recognised in its output, with none of its own code.

use tilewright::{Argument, Emit, Options};
use tilewright_generator::{Case, Recipe, generate};
use tilewright_ir::ops::{For, Store, View};
use tilewright_ir::{Element, Kind, Op, Order, Session, Value};

/// Each form must be in `WANTED` of the first `SEEDS` programs.
const SEEDS: u64 = 600;
const WANTED: usize = 3;

type Form = fn(Op, &Case) -> bool;

const FORMS: [(&str, Form); 10] = [
    ("a loop of stores whose step is smaller than the tile", |op, case| {
        chained_store_dims(op, case).iter().any(|dim| dim.moves && dim.step < dim.size)
    }),
    ("a loop of stores that run into the next row", |op, case| {
        let dims = chained_store_dims(op, case);
        let reaches =
            |dim: &Dim, row: &Dim| row.size > 1 && (dim.stride + 1..dim.extent * dim.stride).contains(&row.stride);
        dims.iter().any(|dim| dim.moves && dims.iter().any(|row| reaches(dim, row)))
    }),
    ("a loop of stores along a stride of 0", |op, case| {
        chained_store_dims(op, case).iter().any(|dim| dim.moves && dim.stride == 0)
    }),
    ("a loop of stores at one index", |op, case| {
        let dims = chained_store_dims(op, case);
        !dims.is_empty() && dims.iter().all(|dim| !dim.moves)
    }),
    ("a loop of release stores", |op, _| {
        op.kind() == Kind::Store && follows_itself(op) && op.memory_order() == Order::Release
    }),
    ("a loop of acquire loads", |op, _| {
        op.kind() == Kind::Load && follows_itself(op) && op.memory_order() == Order::Acquire
    }),
    ("a 32-bit extent of 2^31 or more", |op, case| {
        let is_huge =
            |&extent: &Value| extent.ty().element() == Some(Element::I32) && known(extent, case) >= Some(1 << 31);
        op.cast::<View>().is_some_and(|view| view.extents().iter().any(is_huge))
    }),
    ("a loop whose step is a parameter", |op, case| {
        op.cast::<For>().is_some_and(|op| op.step().as_constant().is_none() && known(op.step(), case).is_some())
    }),
    ("a loop whose step is computed", |op, _| {
        op.cast::<For>().is_some_and(|op| op.step().def_of(Kind::AddI).is_some())
    }),
    ("a shift by the width or more", |op, _| {
        let width = || op.result().ty().element().map(|element| u64::from(element.bits()));
        matches!(op.kind(), Kind::ShLI | Kind::ShRSI | Kind::ShRUI) && op.operand(1).as_constant() >= width()
    }),
];

/// One dimension of a store.
struct Dim {
    size: usize,
    step: usize,
    extent: usize,
    stride: usize,
    /// Whether the index depends on the loop that holds the store.
    moves: bool,
}

/// The bits of a constant, or of a parameter in this launch.
fn known(value: Value, case: &Case) -> Option<u64> {
    match value.def() {
        Some(op) if op.kind() == Kind::Assume => known(op.operand(0), case),
        Some(_) => value.as_constant(),
        None if value.block().parent().kind() != Kind::Entry => None,
        None => match case.launch.arguments[value.position()] {
            Argument::Scalar(bits) => Some(bits),
            Argument::Pointer { .. } => None,
        },
    }
}

/// Whether the access takes its token from an `scf.for`, and yields its own to the next iteration.
fn follows_itself(access: Op) -> bool {
    let (body, tokens) = (access.block(), access.token_operand().zip(access.token_result()));
    body.parent().kind() == Kind::For
        && tokens.is_some_and(|(before, after)| {
            body.arguments().contains(&before) && body.terminator().operand(before.position() - 1) == after
        })
}

fn depends_on(value: Value, source: Value) -> bool {
    value == source || value.def().is_some_and(|op| op.operands().into_iter().any(|each| depends_on(each, source)))
}

/// Empty unless the op is a store that follows itself, to a view whose extents and strides are given outright.
fn chained_store_dims(op: Op, case: &Case) -> Vec<Dim> {
    let Some(store) = op.cast::<Store>().filter(|_| follows_itself(op)) else { return Vec::new() };
    let (view, shape) = (View::of(store.view()), store.tile().ty().shape());
    if [view.extents(), view.strides()].concat().into_iter().any(|value| known(value, case).is_none()) {
        return Vec::new();
    }
    let number = |value| known(value, case).expect("all are known") as usize;
    let dim = |dim: usize| Dim {
        size: shape[dim],
        step: store.tile_steps()[dim],
        extent: number(view.extents()[dim]),
        stride: number(view.strides()[dim]),
        moves: depends_on(store.indices()[dim], op.block().argument(0)),
    };
    (0..shape.len()).map(dim).collect()
}

fn cases() -> impl Iterator<Item = Case> {
    (0..SEEDS).map(|seed| generate(&Recipe::new(seed)))
}

#[test]
fn programs_reach_every_rare_form() {
    let mut counts = FORMS.map(|(name, _)| (name, 0));
    for case in cases() {
        let session = Session::default();
        let module = session.parse(&case.text, "case").unwrap();
        let ops = module.walk();
        for ((_, count), (_, is_form)) in counts.iter_mut().zip(FORMS) {
            *count += usize::from(ops.iter().any(|&op| is_form(op, &case)));
        }
        if counts.iter().all(|&(_, count)| count >= WANTED) {
            return;
        }
    }
    panic!("some form is in fewer than {WANTED} of {SEEDS} programs: {counts:#?}");
}

fn compiled(case: &Case, stage: Emit, options: &Options) -> String {
    String::from_utf8(tilewright::compile(case.source(), stage, options).unwrap().bytes).unwrap()
}

/// Each path must be a part of `WANTED` texts. No more of them are made than that takes.
#[track_caller]
fn assert_each_is_reached<const N: usize>(paths: [&str; N], texts: impl Iterator<Item = String>) {
    let mut counts = paths.map(|path| (path, 0));
    for text in texts {
        counts.iter_mut().for_each(|(path, count)| *count += usize::from(text.contains(*path)));
        if counts.iter().all(|&(_, count)| count >= WANTED) {
            return;
        }
    }
    panic!("some path is in fewer than {WANTED} programs: {counts:#?}");
}

/// Each path is a part of the scheduled program's text, which must be beside a load warp.
#[test]
fn programs_reach_every_way_to_feed_a_load_warp() {
    let paths = [
        "channel from load",
        "channel from compute",
        "for_load_warp",
        "update_maps",
        "adds",
        "own_buffer",
        "grid_dependency",
    ];
    let seeds = (0..5 * SEEDS).map(|seed| generate(&Recipe::new(seed)));
    let suitable = seeds.filter(|case| case.text.contains("tile.mma") && !case.text.contains("num_cta_in_cga"));
    let texts = suitable.map(|case| compiled(&case, Emit::Scheduled, &Options::default()));
    assert_each_is_reached(paths, texts.filter(|text| text.contains("sched.roles")));
}

#[test]
fn programs_reach_every_way_to_speed_up_direct_loads() {
    let with_decisions = |case: Case| {
        let output = tilewright::compile(case.source(), Emit::Scheduled, &Options::default()).unwrap();
        format!("{}{:?}", String::from_utf8_lossy(&output.bytes), output.decisions)
    };
    assert_each_is_reached(
        ["load_fence", "prefetch_tile", "consecutive =", "UnrollScalars", "BoundLoop"],
        cases().map(with_decisions),
    );
}

#[test]
fn programs_reach_every_shortcut_in_ptx() {
    // The third is the `prmt` that makes a float of a byte.
    let paths = ["fma.rp.f32", "cp.async.bulk.prefetch.tensor", "0x7653"];
    let with_mmas = cases().filter(|case| case.text.contains("tile.mma"));
    assert_each_is_reached(paths, with_mmas.map(|case| compiled(&case, Emit::Ptx, &Options::default())));
}

#[test]
fn programs_reach_an_epilogue_that_reads_a_ring() {
    let follows_mma_loop = |read: Op| {
        let mut earlier = read.block().ops().into_iter().take_while(|&op| op != read);
        earlier.any(|op| op.kind() == Kind::For && op.walk().iter().any(|inner| inner.kind() == Kind::UnitMma))
    };
    let has_one = |case: &Case| {
        let session = Session::default();
        let module = session.parse(&compiled(case, Emit::Scheduled, &Options::default()), "scheduled").unwrap();
        module.walk().into_iter().any(|op| op.kind() == Kind::Read && follows_mma_loop(op))
    };
    let with_mmas = cases().filter(|case| case.text.contains("tile.mma"));
    assert_eq!(with_mmas.filter(has_one).take(WANTED).count(), WANTED);
}

#[test]
fn programs_reach_tma_multicast() {
    let may_multicast = |case: &Case| case.text.contains("tile.mma") && case.text.contains("num_cta_in_cga");
    let multicasts = |case: &Case| compiled(case, Emit::Ptx, &Options::default()).contains(".multicast::cluster");
    assert_eq!(cases().filter(may_multicast).take(40).filter(multicasts).take(WANTED).count(), WANTED);
}

#[test]
fn programs_reach_every_use_of_tensor_memory() {
    let paths = ["stages = 2", "is_operand", "paired", "scale_tiles", "mma_wait pending 1"];
    let mut options = Options::default();
    options.arch = "sm_100".parse().unwrap();
    let seeds = (0..5 * SEEDS).map(|seed| generate(&Recipe::new(seed)));
    let with_mmas = seeds.filter(|case| case.text.contains("tile.mma"));
    assert_each_is_reached(paths, with_mmas.map(|case| compiled(&case, Emit::Scheduled, &options)));
}
