mod reach;

use std::collections::HashSet;

use tilewright::{Emit, Options};
use tilewright_generator::{Case, Recipe, generate, generate_audited, shrink};
use tilewright_ir::{Element, Kind, Session};

fn kinds(case: &Case) -> HashSet<Kind> {
    let session = Session::default();
    let module = session.parse(&case.text, "case").unwrap_or_else(|error| panic!("{error}\n{}", case.text));
    module.walk().into_iter().map(|op| op.kind()).collect()
}

/// The interpreter stops at a false promise, a stray access or a failed audit.
#[test]
fn programs_are_valid_and_exact() {
    for seed in 0..150 {
        let case = generate_audited(&Recipe::new(seed));
        case.expected().unwrap_or_else(|error| panic!("seed {seed}: {error}\n{}", case.text));
    }
}

/// MLIR's folders are a second opinion on what the ops mean, and on whether the outputs are predictable.
#[test]
fn folding_changes_no_result() {
    let pairs = (0..).map(|seed| (seed, [Recipe::new(seed), Recipe::new(seed).folded()].map(|it| generate(&it))));
    for (seed, [case, folded]) in pairs.filter(|(_, [case, folded])| case.launch == folded.launch).take(60) {
        let [expected, found] = [&case, &folded].map(|case| case.expected().unwrap().0);
        assert_eq!(case.difference(&found, &expected), None, "seed {seed}");
    }
}

#[test]
fn scheduled_programs_parse_back() {
    for seed in 0..120 {
        let case = generate(&Recipe::new(seed));
        let bytes = tilewright::compile(case.source(), Emit::Scheduled, &Options::default()).unwrap().bytes;
        let parsed = Session::default().parse(&String::from_utf8(bytes).unwrap(), "scheduled").map(drop);
        parsed.unwrap_or_else(|error| panic!("seed {seed}: {error}"));
    }
}

#[test]
fn programs_use_every_family_of_ops() {
    use Kind::*;
    let seen: HashSet<_> = (0..400).flat_map(|seed| kinds(&generate(&Recipe::new(seed)))).collect();
    let shapes = [Splat, Broadcast, Reshape, Permute, Extract, Insert, Cat, Repack, Reduce, Scan, Mma];
    let memory = [Load, Store, Gather, Scatter, Atomic, CompareExchange, Alloca, AddressOf, Join];
    let others = [For, While, If, Fp, Convert, Bitcast, Assume, Print, Assert, FPToSI, CeilDivSI];
    for kind in [&shapes[..], &memory, &others].concat() {
        assert!(seen.contains(&kind), "no program has {kind}");
    }
}

#[test]
fn a_seed_names_one_program() {
    let [first, again, other] = [7, 7, 8].map(|seed| generate(&Recipe::new(seed)));
    assert_eq!((&first.text, &first.launch), (&again.text, &again.launch));
    assert_ne!(first.text, other.text);
}

#[test]
fn shrinking_keeps_the_fault_and_little_else() {
    let has_scan = |recipe: &Recipe| generate(recipe).text.contains("tile.scan");
    let lines = |recipe: &Recipe| generate(recipe).text.lines().count();
    let large = (0..).map(Recipe::new).find(|recipe| has_scan(recipe) && lines(recipe) > 150).unwrap();
    let small = shrink(large, has_scan);
    assert!(has_scan(&small) && lines(&small) < 60, "{}", generate(&small).text);
    generate(&small).expected().unwrap();
}

#[test]
fn one_wrong_bit_is_a_difference() {
    let has_integers = |case: &Case| case.buffers.first().is_some_and(|buffer| buffer.element == Element::I32);
    let case = (0..).map(|seed| generate(&Recipe::new(seed))).find(has_integers).unwrap();
    let (expected, _) = case.expected().unwrap();
    let mut found = expected.clone();
    assert_eq!(case.difference(&found, &expected), None);
    found[0][0] ^= 1;
    assert!(case.difference(&found, &expected).unwrap().starts_with("a0[0] is "));
}

/// Gives the exit code and all output.
fn tile_fuzz(arguments: &[&str]) -> (Option<i32>, String) {
    let output = std::process::Command::new(env!("CARGO_BIN_EXE_tile-fuzz")).args(arguments).output().unwrap();
    (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn the_tool_reads_its_seeds() {
    let (code, output) = tile_fuzz(&["--seeds", "3..5", "--print"]);
    assert_eq!((code, output.matches("tile.entry").count()), (Some(0), 2));
    assert!(output.contains(&generate(&Recipe::new(4)).text));
    let (code, output) = tile_fuzz(&["--seeds", "5..3"]);
    assert!(code == Some(2) && output.contains("the range is empty"), "{output}");
}
