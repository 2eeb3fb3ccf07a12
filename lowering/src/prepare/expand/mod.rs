//! `tile-expand`: rewrites a program in the smaller set of ops that the rest of the compiler handles.
//!
//! ```text
//! %c = tile.cat %a, %b dim 0             %c = select (row < 8), (%a repeated), (%b repeated)
//! %d = arith.truncf %x                   %d = tile.convert %x
//! %e = tile.mma %p, %q, %acc : f16       %e = tile.convert (tile.mma %p, %q, (tile.convert %acc) : f32)
//! ```
//!
//! | this | becomes |
//! |---|---|
//! | a load or store of 4-bit elements | one of bytes, and a repack |
//! | `tile.cat`, `tile.insert`, `tile.repack` | reshapes, broadcasts, selects, shifts and reductions |
//! | a signed division of numbers that cannot be negative | an unsigned one |
//! | in a loop, an unsigned division of scalars by an invariant | a multiplication by its reciprocal |
//! | a comparison that its operands' ranges decide | a constant |
//! | upstream's conversions to floats | `tile.convert` |
//! | an op or constant that upstream would fold wrongly | the same, behind a `tile.bitcast` |
//! | a constant whose elements differ | a global and a gather |
//! | `tile.mma` | mmas in types that the target has, whose operands fit in shared memory |
//! | `tile.mma` with scales | the same with 4-bit operands packed in bytes, if the tensor cores take it. Otherwise multiplications in `bf16`, and a plain mma |
//! | an arg-max or arg-min, unless the value is a float that is used too | the extremum, then the best position among the elements that equal it |
//! | a multicast store of 16-bit elements that is not weak | stores of 32-bit words |
//! | a print of tiles | prints of scalars |
//! | a bounds check around all of a loop's body, which reads tiles | a nearer upper bound |
//! | a loop whose step may not be positive | a trap if it is not, then the loop |
//! | short loops of constant length that read the same tiles | their iterations, which read each tile once |
//! | a loop with an `unroll` hint, or a short one that only reads and combines scalars | an unrolled loop, and a loop for the remainder |
//!
//! Dead code is then removed. The pass refuses, with an error:
//!
//! - a kernel or a tile that is too large to compile;
//! - `tile.multimem` before sm_90.

mod arg_extremum;
mod folders;
mod guards;
mod limits;
mod loop_step;
mod matmul;
mod memory;
mod multicast;
mod printing;
mod reciprocals;
mod rereads;
mod scaled;
mod shapes;
mod signs;
mod unroll;

use tilewright_ir::ops::{Cat, Convert, Entry, For, Insert, Mma, Multimem, Print, Reduce};
use tilewright_ir::{Builder, Kind, Mapping, Op, Result, Value, require};

pub use self::limits::check_globals;
pub use self::loop_step::remove_traps;
pub use self::scaled::remove_scales;
use crate::analysis::reads::Reads;
use crate::rewrite;
use crate::target::Target;

pub fn run(entry: Entry, target: &Target) -> Result {
    limits::check_kernel(entry)?;
    // These two come first, since they make repacks, which the next loop replaces.
    for op in entry.walk().into_iter().filter(|&op| memory::moves_4_bit_elements(op)) {
        op.replace_with(&memory::through_bytes(&Builder::before(op), op)?);
    }
    for mma in rewrite::all_of(entry, Kind::Mma).into_iter().map(Mma).filter(|mma| !mma.scales().is_empty()) {
        let b = Builder::before(*mma);
        let result = scaled::for_tensor_cores(&b, mma, target).unwrap_or_else(|| scaled::in_bf16(&b, mma).result());
        mma.replace_with(&[result]);
    }
    for op in entry.walk() {
        let b = Builder::before(op);
        if let Some(multimem) = op.cast::<Multimem>() {
            require!(target.has_hopper_units, op, "multimem needs sm_90 or later, not {target}");
            if let Some(results) = multicast::by_words(&b, multimem)? {
                op.replace_with(&results);
            }
        } else if let Some(result) = replacement(&b, op, target) {
            op.replace_with(&[result]);
        }
    }
    signs::simplify(entry);
    reciprocals::replace_divisions(entry);
    for op in entry.walk() {
        folders::prevent_wrong_folds(op);
    }
    for op in rewrite::all_of(entry, Kind::For) {
        loop_step::guard(For(op));
    }
    guards::move_into_bounds(entry, target);
    rereads::keep_in_registers(entry, target);
    let reads = Reads::of(entry);
    // Inner loops go first, so that an outer loop copies them already unrolled.
    for op in rewrite::all_of(entry, Kind::For).into_iter().rev() {
        unroll::apply(For(op), target, &reads);
    }
    rewrite::prune(entry);
    // Only now does it show which results are used.
    for op in rewrite::all_of(entry, Kind::Reduce) {
        if let Some(results) = arg_extremum::by_two_reductions(&Builder::before(op), Reduce(op)) {
            op.replace_with(&results);
        }
    }
    Ok(())
}

/// Builds what replaces an op that has one result. `None` leaves the op as it is.
fn replacement(b: &Builder, op: Op, target: &Target) -> Option<Value> {
    match op.kind() {
        Kind::Splat | Kind::Reshape | Kind::Broadcast | Kind::Permute => shapes::fold(b, op),
        Kind::Cat => Some(shapes::cat(b, Cat(op))),
        Kind::Insert => Some(shapes::insert(b, Insert(op))),
        Kind::Repack => Some(shapes::repack(b, op.operand(0), op.result().ty())),
        // Upstream's folders would merge conversions that round differently.
        Kind::ExtF | Kind::TruncF | Kind::SIToFP | Kind::UIToFP => {
            let is_unsigned = op.kind() == Kind::UIToFP;
            let converted = Convert::build(b, op.operand(0), None, is_unsigned).value(op.result().ty());
            Some(shapes::convert_first(b, converted))
        }
        Kind::Convert => Some(shapes::convert_first(b, b.copy(op, &mut Mapping::default()).result())),
        Kind::Constant => memory::table_constant(b, op),
        Kind::Mma if Mma(op).scales().is_empty() => Some(matmul::legalise(b, Mma(op), target)),
        Kind::Print => printing::by_elements(b, Print(op)),
        _ => None,
    }
}
