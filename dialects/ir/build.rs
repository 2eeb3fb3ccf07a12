//! Runs `mlir-tblgen` on the op definitions and compiles the C++ glue.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use tilewright_llvm::{BIN, INCLUDE};

const GENERATORS: [(&str, &str); 5] =
    [("Dialect", "dialect"), ("Ops", "op"), ("Types", "typedef"), ("Attrs", "attrdef"), ("Enums", "enum")];

fn generate(out: &Path, dialect: &str) {
    let name = dialect.to_lowercase();
    for (part, generator) in GENERATORS {
        for (action, extension) in [("decls", "h"), ("defs", "cpp")] {
            let mut command = Command::new(Path::new(BIN).join("mlir-tblgen"));
            command
                .args([format!("ods/{dialect}Ops.td"), format!("-gen-{generator}-{action}"), format!("-I{INCLUDE}")])
                .args(["-dialect", "-typedefs-dialect", "-attrdefs-dialect"].map(|flag| format!("{flag}={name}")))
                .args(["-Iods", "-o"])
                .arg(out.join(format!("{dialect}{part}.{extension}.inc")));
            assert!(command.status().expect("mlir-tblgen runs").success(), "{command:?} failed");
        }
    }
}

fn main() {
    println!("cargo::rerun-if-changed=ods");
    println!("cargo::rerun-if-changed=shim");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    for dialect in ["Tile", "Sched"] {
        generate(&out, dialect);
    }
    cc::Build::new()
        .cpp(true)
        .std("c++17")
        .files(["shim/dialects.cpp", "shim/passes.cpp", "shim/nvptx.cpp"])
        .includes([&out, Path::new(INCLUDE)])
        .define("NDEBUG", None)
        .flags(["-fno-rtti", "-fno-exceptions"])
        .debug(false)
        .warnings(false)
        .compile("tilewright-shim");
    // Only LLVM's libraries call this, and they are linked later. GNU ld, which aarch64 uses, would leave it out.
    cc::Build::new().cpp(true).file("shim/glibc.cpp").link_lib_modifier("+whole-archive").compile("tilewright-glibc");
}
