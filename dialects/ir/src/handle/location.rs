//! Source locations, and the diagnostics that are reported at them.

use std::ffi::CString;

use melior::ir::Location;
use mlir_sys::{MlirLocation, MlirStringRef, mlirEmitError};

use super::strings::{identifier_text, string_ref};
use crate::{CallStack, Ctx, Error, Loc, Position};

unsafe extern "C" {
    fn tilewrightEmit(location: MlirLocation, is_warning: bool, message: MlirStringRef);
}

impl Ctx {
    pub fn unknown_loc(self) -> Loc {
        Location::unknown(self.lend().get()).into()
    }

    pub fn loc(self, file: &str, line: u32, column: u32) -> Loc {
        Location::new(self.lend().get(), file, line as usize, column as usize).into()
    }
}

impl Loc {
    pub fn ctx(self) -> Ctx {
        Ctx::from_melior(self.melior().context())
    }

    pub fn called_from(self, caller: Loc) -> Loc {
        Location::call_site(self.into(), caller.into()).into()
    }

    /// The innermost file position, if there is one.
    pub fn position(self) -> Option<Position> {
        position(self.into())
    }

    /// The innermost file position, and then each call site that led there.
    pub fn call_stack(self) -> CallStack {
        let mut positions = Vec::new();
        add_call_stack(self.into(), &mut positions);
        // Bytecode without debug information has line 0.
        positions.retain(|position| position.line > 0);
        CallStack(positions)
    }

    /// Lets `fail!` and `require!` take a location as well as an op.
    pub fn loc(self) -> Loc {
        self
    }

    pub fn warn(self, message: &str) {
        // SAFETY: the location is live, and the message outlives the call, which does not keep it.
        unsafe { tilewrightEmit(self.0, true, string_ref(message)) }
    }

    pub fn remark(self, message: &str) {
        // SAFETY: the location is live, and the message outlives the call, which does not keep it.
        unsafe { tilewrightEmit(self.0, false, string_ref(message)) }
    }
}

fn position(location: Location) -> Option<Position> {
    if location.is_file_line_col_range() {
        Some(Position {
            file: identifier_text(location.file_line_col_range_filename()),
            line: location.file_line_col_range_start_line() as u32,
            column: location.file_line_col_range_start_column() as u32,
        })
    } else if location.is_call_site() {
        position(location.call_site_callee())
    } else if location.is_name() {
        position(location.name_child_location())
    } else if location.is_fused() {
        fused_parts(location).into_iter().find_map(Loc::position)
    } else {
        None
    }
}

fn add_call_stack(location: Location, positions: &mut Vec<Position>) {
    if location.is_call_site() {
        add_call_stack(location.call_site_callee(), positions);
        add_call_stack(location.call_site_caller(), positions);
    } else if location.is_name() {
        add_call_stack(location.name_child_location(), positions);
    } else if location.is_fused() {
        let first = fused_parts(location).into_iter().find(|part| part.position().is_some());
        first.inspect(|&part| add_call_stack(part.into(), positions));
    } else {
        positions.extend(position(location));
    }
}

/// melior's `fused_location` copies all the parts to give one, which would make a search through them quadratic.
fn fused_parts(location: Location) -> Vec<Loc> {
    assert!(location.is_fused());
    let mut parts = vec![location.to_raw(); location.fused_num_locations()];
    // SAFETY: the location is fused, and the vector has room for each of its parts.
    unsafe { mlir_sys::mlirLocationFusedGetLocations(location.to_raw(), parts.as_mut_ptr()) };
    parts.into_iter().map(Loc).collect()
}

impl Error {
    pub(crate) fn emit(self) {
        let message = CString::new(self.message.replace('\0', "\\0")).expect("no NUL is left");
        // SAFETY: the location is live, and the message is a C string that outlives the call.
        unsafe { mlirEmitError(self.loc.0, message.as_ptr()) }
    }
}
