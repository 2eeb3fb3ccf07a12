//! The executables' command lines, with good input and bad.

mod edited_plans;
mod explain;
mod hard_input;
mod loop_steps;
mod output;
mod pass_order;
mod released;
mod run;
mod stages;
mod store_order;
mod symbols;
mod targets;
mod tile_ir;
mod timing;
mod translate;
mod workbench;

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;

use libtest_mimic::Trial;
use tempfile::TempDir;

use self::edited_plans::*;
use self::explain::*;
use self::hard_input::*;
use self::loop_steps::*;
use self::output::*;
use self::pass_order::*;
use self::released::*;
use self::run::*;
use self::stages::*;
use self::store_order::*;
use self::symbols::*;
use self::targets::*;
use self::tile_ir::*;
use self::timing::*;
use self::translate::*;
use self::workbench::*;
use crate::arrays::Format;
use crate::process::{self, Ended};

macro_rules! trials {
    ($($test:ident)*) => {
        vec![$(Trial::test(concat!("cli::", stringify!($test)), || {
            $test(&Desk::new());
            Ok(())
        })),*]
    };
}

pub fn trials() -> Vec<Trial> {
    trials! {
        every_tool_has_help_and_a_version
        text_reads_the_same_however_it_was_saved
        only_comments_may_have_bytes_that_are_not_utf8
        bad_programs_get_located_errors
        bad_options_name_the_choices
        text_past_a_limit_is_refused
        programs_past_a_limit_are_refused
        deep_programs_compile_on_a_small_stack
        every_truncation_of_text_is_refused
        bad_ptx_is_refused
        bad_arrays_are_refused
        odd_names_and_strings_stay_text
        hints_override_the_program
        architectures_may_be_spelled_as_in_ptx
        the_manual_names_the_driver_for_each_target
        occupancy_stops_at_what_an_sm_holds
        a_hint_or_the_environment_switches_back_to_mma_sync
        only_our_own_launchers_get_dynamic_shared_memory
        no_copy_names_the_cluster_on_sm_120
        the_simulator_checks_other_compilers_ptx
        outputs_are_whole_or_absent
        a_failed_run_keeps_the_output_file
        only_opt_replaces_its_input
        a_replaced_file_keeps_its_mode_and_links
        unwritable_outputs_are_refused
        streams_are_written_as_they_are
        a_write_that_stops_halfway_leaves_nothing
        an_interrupt_during_ptxas_leaves_nothing
        assembling_needs_no_temporary_folder
        the_toolkits_output_is_checked
        a_full_standard_output_is_an_error_and_a_closed_one_is_not
        a_broken_standard_error_changes_no_outcome
        the_log_times_each_stage
        explain_quotes_the_source
        binaries_need_the_toolkit
        an_old_ptxas_is_named
        bytecode_serves_as_text_does
        opt_runs_passes
        opt_takes_the_options_of_mlir_opt
        a_tile_program_cannot_carry_a_plan
        an_incomplete_plan_is_refused
        a_plan_must_fit_its_target
        a_plans_copies_must_be_possible
        a_plans_mmas_must_be_possible
        a_plans_slots_must_keep_dependences
        an_edited_plan_gives_the_same_answer
        any_stages_are_refused_or_give_the_same_answer
        a_pass_out_of_order_is_an_error_on_sm_80
        a_pass_out_of_order_is_an_error_on_sm_90
        the_released_list_of_passes_gives_the_same_code
        an_expanded_program_still_compiles
        a_pipeline_says_that_it_takes_no_options
        the_host_sees_public_globals_only
        a_global_with_a_taken_name_is_renamed_with_a_warning
        a_kernel_with_a_taken_name_is_refused
        a_step_that_is_not_positive_is_a_fault
        a_bad_step_is_a_fault_in_a_loop_that_folds_away
        a_gpu_skips_an_empty_loop_with_a_bad_step
        a_bad_step_is_a_fault_in_a_loop_whose_k_would_be_split
        a_view_that_does_not_overlap_costs_no_barrier
        bulk_stores_that_do_not_overlap_cost_no_barrier
        run_writes_arrays_and_keeps_inputs
        run_reads_any_order_and_endianness
        run_checks_arguments
        run_checks_expectations
        run_takes_our_ptx
        multicast_accesses_run_on_one_copy
        every_stable_op_gives_what_python_does
        a_full_heap_fails_the_launch
        device_debug_describes_the_kernel
        run_chooses_a_device
        run_reports_what_the_driver_says
        run_takes_clusters_of_16_where_the_gpu_has_room
        explain_gives_json
        explain_gives_each_decision_its_kind_and_reason
        explain_gives_the_runner_up
        explain_counts_bank_conflicts_as_the_simulator_does
        explain_names_every_instruction_and_obstacle
        explain_gives_the_reason_that_applies
        explain_accounts_for_resources
        explain_does_without_the_toolkit
        explain_links_the_stages_on_a_page
        explain_keeps_names_as_text
        fatbins_bundle_architectures
        bench_times_a_kernel_and_caches_it
        tuning_survives_bad_candidates_and_is_saved
        tuning_takes_variants_and_a_tolerance
        another_build_has_its_own_cache_entries
        released_programs_open_whole
        released_code_runs
        released_compilations_open
        released_tuning_results_open
        released_explanations_keep_their_keys
        run_reports_faults_at_their_source
        run_shows_what_was_printed_before_a_fault
        run_gives_up_after_the_timeout
        every_printed_stage_gives_the_same_ptx
        printed_ptx_goes_on_to_a_fatbin
        an_edited_stage_runs_as_edited
        a_stage_that_cannot_go_on_is_refused
        each_tool_completes_its_options
        the_language_server_reports_our_verifiers_errors
        run_names_the_authors_mistakes
        run_takes_chosen_blocks
        run_estimates_and_ranks_with_no_arrays
        tileiras_answers_probes
        tileiras_compiles_as_clients_ask
        tileiras_errors_are_as_clients_parse_them
    }
}

/// `scale.mlir` multiplies a matrix of up to 4 × 4 by a number, in place.
const SCALE: &str = "\
tile.entry @scale(%x: !tile.ptr<f32>, %rows: i32, %columns: i32, %row: i32, %column: i32, %factor: f32)
    hints<sm_90 = {occupancy = 8}> {
  %c0 = arith.constant 0 : i32
  %even = tile.assume %rows divisor 2 : i32
  %view = tile.view %x [%even, %columns] strides [%row, %column] : !tile.view<?x?xf32>
  %tile, %read = tile.load %view[%c0, %c0] : !tile.view<?x?xf32> -> tensor<4x4xf32>
  %factors = tile.splat %factor : tensor<4x4xf32>
  %scaled = arith.mulf %tile, %factors : tensor<4x4xf32>
  tile.store %scaled, %view[%c0, %c0] after(%read) : tensor<4x4xf32> -> !tile.view<?x?xf32>
}
";
const INTERPRET: &str = "tile-run scale.mlir --grid 1 --device interp";

/// A folder with `scale.mlir`, a 2 × 3 array `x.npy`, and its double `twice.npy`.
struct Desk(TempDir);

impl Desk {
    fn new() -> Self {
        let desk = Self(TempDir::new().unwrap());
        desk.write("scale.mlir", SCALE);
        Format::new("<f4", &[2, 3]).save(&desk.path("x.npy"), &[1f32, 2., 3., 4., 5., 6.]);
        Format::new("<f4", &[2, 3]).save(&desk.path("twice.npy"), &[2f32, 4., 6., 8., 10., 12.]);
        desk
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(name), bytes).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    fn shell(&self, script: &str) {
        assert!(Command::new("sh").args(["-c", script]).current_dir(&self.0).status().unwrap().success(), "{script}");
    }

    /// For lines that start with `LD_LIBRARY_PATH=.`.
    fn mock_the_driver(&self) {
        self.write("mock.c", include_str!("mock_driver.c"));
        self.shell("cc -shared -fPIC mock.c -o libcuda.so");
    }

    /// Runs `[VARIABLE=VALUE]... TOOL ARGUMENT... [<FILE]`.
    fn run(&self, line: &str) -> Ended {
        let (line, input) = line.split_once(" <").map_or((line, None), |(line, input)| (line, Some(input)));
        let words: Vec<_> = line.split_whitespace().collect();
        let (variables, words) = words.split_at(words.iter().position(|word| !word.contains('=')).unwrap());
        let mut command = process::command(self.0.path(), words);
        command.envs(variables.iter().filter_map(|variable| variable.split_once('=')));
        if let Some(input) = input {
            command.stdin(File::open(self.path(input)).unwrap());
        }
        process::finish(&mut command)
    }

    #[track_caller]
    fn succeeds(&self, line: &str) -> Ended {
        let ended = self.run(line);
        assert_eq!(ended.code, Some(0), "{line}\n{}", ended.stderr);
        ended
    }

    #[track_caller]
    fn fails(&self, line: &str, message: &str) {
        let ended = self.run(line);
        assert!(matches!(ended.code, Some(1 | 2)), "{line}\nexit code {:?}\n{}", ended.code, ended.stderr);
        contains(&ended.stderr, message);
    }
}

#[track_caller]
fn contains(text: &str, part: &str) {
    assert!(text.contains(part), "`{part}` is not in:\n{text}");
}

fn every_tool_has_help_and_a_version(desk: &Desk) {
    let tools =
        [("tile-opt", "--tile-to-scheduled"), ("tile-translate", "--emit"), ("tile-run", "ptr:"), ("tile-as", "-O")];
    for (tool, option) in tools {
        contains(&desk.succeeds(&format!("{tool} --help")).stdout, option);
        let version = desk.succeeds(&format!("{tool} --version")).stdout;
        let build = version.lines().next().unwrap().split_once(", build ").unwrap().1;
        assert!(build.len() >= 16 && build.chars().all(|c| c.is_ascii_hexdigit()), "{version}");
    }
}

fn opt_runs_passes(desk: &Desk) {
    desk.write("dead.mlir", "tile.entry @k() {\n  %unused = tile.block_id x\n}\n");
    contains(&desk.succeeds("tile-opt dead.mlir").stdout, "tile.block_id");
    assert!(!desk.succeeds("tile-opt dead.mlir --canonicalize").stdout.contains("tile.block_id"));
    desk.write("bad.mlir", "tile.entry @k() hints<occupancy = 0> {\n}\n");
    desk.fails("tile-opt bad.mlir", "bad.mlir:1:1: error: `occupancy` must be");
    desk.write("marked.mlir", format!("\u{feff}{SCALE}"));
    assert_eq!(desk.succeeds("tile-opt <marked.mlir").stdout, desk.succeeds("tile-opt scale.mlir").stdout);
    desk.write("latin1.mlir", b"tile.entry @k() {\n  tile.print \"\xB5s\"\n}\n");
    contains(&desk.succeeds("tile-opt latin1.mlir").stdout, r#""\B5s""#);
    desk.fails("tile-opt x.npy", "x.npy is neither MLIR text nor MLIR bytecode");
}

fn opt_takes_the_options_of_mlir_opt(desk: &Desk) {
    contains(&desk.succeeds("tile-opt --show-dialects missing.mlir").stdout, "tile");
    contains(&desk.succeeds("tile-opt --list-passes missing.mlir").stdout, "canonicalize");
    let dumped = desk.succeeds("tile-opt scale.mlir --canonicalize=max-iterations=7 --dump-pass-pipeline");
    contains(&dumped.stderr, "max-iterations=7");
    desk.succeeds("tile-opt scale.mlir --emit-bytecode -o k.mlirbc");
    assert_eq!(desk.succeeds("tile-opt k.mlirbc").stdout, desk.succeeds("tile-opt scale.mlir").stdout);
    desk.write("parts.mlir", format!("{SCALE}// -----\n// expected-error @below {{{{unknown}}}}\ntile.oops\n"));
    desk.succeeds("tile-opt parts.mlir --split-input-file --verify-diagnostics");
    let partial = desk.run("tile-opt parts.mlir --split-input-file");
    assert_eq!(partial.code, Some(1));
    contains(&partial.stdout, "@scale");
    desk.fails("tile-opt parts.mlir --split-input-file -o new", "tile.oops");
    assert!(!desk.path("new").exists());
}
