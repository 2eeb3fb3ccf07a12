//! What compiler writers use: going on from a printed stage, completions, and the language server.

use std::fs;

use serde_json::json;

use super::{Desk, SCALE, contains};

const STAGES: [&str; 5] = ["tile", "scheduled", "gpu", "nvvm", "llvm"];

pub(super) fn every_printed_stage_gives_the_same_ptx(desk: &Desk) {
    let paths = fs::read_dir("../examples").unwrap().map(|entry| entry.unwrap().path());
    let examples: Vec<_> = paths.filter(|path| path.extension().is_some_and(|it| it == "mlir")).collect();
    assert!(examples.len() >= 5);
    for example in examples {
        desk.write("k.mlir", fs::read(&example).unwrap());
        for arch in ["sm_80", "sm_90"] {
            let direct = desk.succeeds(&format!("tile-translate k.mlir --arch {arch}")).stdout;
            // Each stage is made from the one before it.
            for stage in STAGES {
                desk.succeeds(&format!("tile-translate k.mlir --arch {arch} --emit {stage} -o next"));
                desk.write("k.mlir", desk.read("next"));
                let resumed = desk.succeeds(&format!("tile-translate k.mlir --arch {arch}")).stdout;
                assert!(resumed == direct, "{} on {arch}, from {stage}", example.display());
            }
            desk.write("k.mlir", fs::read(&example).unwrap());
        }
    }
}

pub(super) fn printed_ptx_goes_on_to_a_fatbin(desk: &Desk) {
    desk.succeeds("tile-translate scale.mlir --arch sm_80 -o scale.ptx");
    for stage in ["cubin", "fatbin"] {
        desk.succeeds(&format!("tile-translate scale.mlir --arch sm_80 --emit {stage} -o direct"));
        desk.succeeds(&format!("tile-translate scale.ptx --emit {stage} -o resumed"));
        assert!(desk.read("direct") == desk.read("resumed"), "{stage}");
    }
}

pub(super) fn an_edited_stage_runs_as_edited(desk: &Desk) {
    desk.write("adds.mlir", SCALE.replace("arith.mulf", "arith.addf"));
    for (stage, adds, multiplies) in [("scheduled", "addf", "mulf"), ("gpu", "addf", "mulf"), ("llvm", "fadd", "fmul")]
    {
        let text = desk.succeeds(&format!("tile-translate adds.mlir --arch sm_80 --emit {stage}")).stdout;
        desk.write("edited", format!("\u{feff}{}", text.replace(adds, multiplies).replace('\n', "\r\n")));
        desk.succeeds("tile-translate edited -o edited.ptx");
        desk.succeeds("tile-run edited.ptx --grid 1 --device sim --expect x=twice.npy x.npy 2");
    }
}

pub(super) fn a_stage_that_cannot_go_on_is_refused(desk: &Desk) {
    let llvm = desk.succeeds("tile-translate scale.mlir --arch sm_80 --emit llvm").stdout;
    desk.write("k.ll", &llvm);
    desk.fails("tile-translate k.ll --emit gpu", "k.ll is at the stage `llvm`, and `gpu` is not after it");
    desk.fails("tile-translate k.ll --arch sm_90", "k.ll was compiled for sm_80");
    desk.fails("tile-translate k.ll --hint occupancy=2", "already planned");
    desk.fails("tile-translate k.ll --explain", "needs the tile program");
    let too_new = "  call void @llvm.nvvm.wgmma.fence.sync.aligned()\n  ret void";
    let edits = [
        ("fmul", "fmull", "k.ll:"),
        ("  ret void", too_new, "LLVM cannot compile this program"),
        ("nvptx64-nvidia-cuda", "x86_64-linux", "must keep the target triple"),
        ("\"kernels\":[", "\"kernels\":", "names its stage is damaged"),
    ];
    for (old, new, message) in edits {
        desk.write("k.ll", llvm.replace(old, new));
        desk.fails("tile-translate k.ll -o k.ptx", message);
        assert!(!desk.path("k.ptx").exists());
    }
    desk.write("k.mlir", desk.succeeds("tile-translate scale.mlir --emit scheduled").stdout.replace("mulf", "mulg"));
    desk.fails("tile-translate k.mlir", "k.mlir:");
}

pub(super) fn each_tool_completes_its_options(desk: &Desk) {
    for (tool, start, option) in
        [("tile-run", "--gr", "--grid"), ("tile-translate", "--em", "--emit"), ("tile-as", "--gpu", "--gpu-name")]
    {
        let script = desk.succeeds(&format!("{tool} --completions Bash")).stdout;
        let complete = format!(
            "COMP_WORDS=({tool} {start}) COMP_CWORD=1\n\
             $(complete -p {tool} | sed 's/.* -F \\([^ ]*\\) .*/\\1/') {tool} {start} {tool}\n\
             test \"$COMPREPLY\" = {option}"
        );
        desk.write("complete", script + &complete);
        desk.shell("bash complete");
        contains(&desk.succeeds(&format!("{tool} --completions zsh")).stdout, option);
    }
}

pub(super) fn the_language_server_reports_our_verifiers_errors(desk: &Desk) {
    let document = |uri: &str, text: &str| json!({ "uri": uri, "languageId": "mlir", "version": 1, "text": text });
    let open =
        |uri, text| json!({ "method": "textDocument/didOpen", "params": { "textDocument": document(uri, text) } });
    let place = json!({ "textDocument": { "uri": "file:///good.mlir" }, "position": { "line": 7, "character": 3 } });
    let wrong = SCALE.replace("occupancy = 8", "occupancy = 0");
    let messages = [
        json!({ "id": 0, "method": "initialize", "params": { "capabilities": {} } }),
        open("file:///good.mlir", SCALE),
        open("file:///bad.mlir", &wrong),
        json!({ "id": 1, "method": "textDocument/hover", "params": place }),
        json!({ "id": 2, "method": "shutdown" }),
        json!({ "method": "exit" }),
    ];
    let framed = messages.map(|mut message| {
        message["jsonrpc"] = "2.0".into();
        format!("Content-Length: {}\r\n\r\n{message}", message.to_string().len())
    });
    desk.write("session", framed.concat());
    let replies = desk.succeeds("tile-lsp-server <session").stdout;
    contains(&replies, r#""diagnostics":[],"uri":"file:///good.mlir""#);
    contains(&replies, "`occupancy` must be");
    contains(&replies, "tensor<4x4xf32>");
}
