//! Applies a remedy to a copy of the tile program, so that the planner can say what it gains. The copy is never run:
//! it only has to be like the program that the author would write.

use tilewright_ir::hints::{Hint, Hints};
use tilewright_ir::ops::{Assume, Convert, View};
use tilewright_ir::{Attr, Builder, Element, Kind, Op, Order, Padding, Value};

use super::Remedy;
use crate::analysis::access::{moved_tile, unit_stride_dim};
use crate::layout::{VECTOR_BYTES, element_bytes};

impl Remedy {
    /// Gives false, and changes nothing, if the remedy takes the author's own knowledge to apply.
    pub fn apply(self, op: Op) -> bool {
        match self {
            Self::UnitStride | Self::AlignRows | Self::WholeVectors => align(op, self),
            Self::ZeroPadding if op.kind() == Kind::Load => View::of(op.operand(0)).set("padding", Some(Padding::Zero)),
            Self::SeparateArrays => cut_tokens(op),
            Self::DropHint => op.ancestry().for_each(drop_forbidding_hints),
            Self::WeakerOrder if op.is_atomic() => op.set("order", Some(Order::Relaxed)),
            Self::WeakerOrder => ["order", "scope"].into_iter().for_each(|name| op.set(name, None::<Attr>)),
            Self::TensorCoreType if op.operand(0).ty().element() == Some(Element::F32) => {
                for side in 0..2 {
                    let (b, operand) = (Builder::before(op), op.operand(side));
                    op.set_operand(
                        side,
                        Convert::build(&b, operand, None, false).value(operand.ty().with_element(Element::TF32)),
                    );
                }
            }
            _ => return false,
        }
        true
    }
}

fn align(access: Op, remedy: Remedy) {
    let (view, vector) = (View::of(access.operand(0)), VECTOR_BYTES / element_bytes(moved_tile(access)));
    let b = Builder::before(*view);
    let promised = |value: Value, divisor: usize| {
        Assume::build(&b, value, Some(divisor as i64), None, None, None, None, None).value(value.ty())
    };
    let rank = view.ty().rank;
    let inner = unit_stride_dim(access).unwrap_or(rank - 1);
    if remedy == Remedy::WholeVectors {
        return view.set_operand(1 + inner, promised(view.extents()[inner], vector));
    }
    view.set_operand(0, promised(view.base(), VECTOR_BYTES));
    for (dim, stride) in view.strides().into_iter().enumerate() {
        view.set_operand(1 + rank + dim, if dim == inner { b.int_like(stride, 1) } else { promised(stride, vector) });
    }
}

fn cut_tokens(access: Op) {
    let unordered = Builder::before(access).join(&[]);
    if access.token_operand().is_some() {
        access.set_operand(access.operands().len() - 1, unordered);
    }
    access.token_result().inspect(|token| token.replace_with(unordered));
}

fn drop_forbidding_hints(op: Op) {
    let mut hints = Hints::of(op);
    let count = hints.0.len();
    hints.0.retain(|&(_, hint), &mut value| match hint {
        Hint::AllowTma | Hint::AllowTcgen05 => value != 0,
        Hint::Latency => value > 1,
        Hint::NumWorkerWarpsPerCta => value >= 4,
        _ => true,
    });
    if hints.0.len() < count {
        hints.attach_to(op);
    }
}
