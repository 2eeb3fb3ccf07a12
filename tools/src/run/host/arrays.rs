//! The launch's arrays as their author knows them: by name and by element, not by buffer and byte.

use std::cmp::Reverse;

use serde::Deserialize;
use tilewright_abi::pages::Writes;
use tilewright_interpreter::{Finding, Mistake};
use tilewright_ir::CallStack;

#[derive(Deserialize)]
pub struct Array {
    pub name: String,
    pub buffer: usize,
    /// Of its first element in the buffer, in bytes.
    pub offset: usize,
    pub shape: Vec<usize>,
    /// In elements.
    pub strides: Vec<usize>,
    pub item_bytes: usize,
}

impl Array {
    /// The coordinates of the element that holds a byte of the buffer.
    fn element_at(&self, byte: usize) -> Option<Vec<usize>> {
        let mut rest = byte.checked_sub(self.offset)? / self.item_bytes;
        let mut dims: Vec<_> = (0..self.shape.len()).collect();
        dims.sort_by_key(|&dim| Reverse(self.strides[dim]));
        let mut coordinates = vec![0; dims.len()];
        for dim in dims {
            coordinates[dim] = rest.checked_div(self.strides[dim]).unwrap_or(0).min(self.shape[dim].checked_sub(1)?);
            rest -= coordinates[dim] * self.strides[dim];
        }
        (rest == 0).then_some(coordinates)
    }

    /// How many elements no block has written, and the least range along each dimension that holds them.
    fn unwritten(&self, writes: &Writes) -> (usize, Vec<(usize, usize)>) {
        let (mut count, mut ranges) = (0, Vec::from_iter(self.shape.iter().map(|&extent| (extent, 0))));
        let mut coordinates = vec![0; self.shape.len()];
        for _ in 0..self.size() {
            let element: usize = coordinates.iter().zip(&self.strides).map(|(at, stride)| at * stride).sum();
            if !writes.contains(self.offset + element * self.item_bytes) {
                count += 1;
                for ((start, end), &at) in ranges.iter_mut().zip(&coordinates) {
                    (*start, *end) = (at.min(*start), (at + 1).max(*end));
                }
            }
            for (at, &extent) in coordinates.iter_mut().zip(&self.shape).rev() {
                *at = (*at + 1) % extent;
                if *at != 0 {
                    break;
                }
            }
        }
        (count, ranges)
    }

    fn size(&self) -> usize {
        self.shape.iter().product()
    }
}

pub fn describe(arrays: &[Array], buffer: usize, byte: usize) -> String {
    let in_buffer = || arrays.iter().filter(|array| array.buffer == buffer);
    let name = |array: &Array| Some(format!("element {:?} of `{}`", array.element_at(byte)?, array.name));
    match (&in_buffer().filter_map(name).collect::<Vec<_>>()[..], in_buffer().next()) {
        ([], Some(array)) => format!("a gap between the elements of `{}`", array.name),
        ([], None) => format!("byte {byte} of a global or an allocation"),
        ([only], _) => only.clone(),
        ([first, others @ ..], _) => format!("{first} (also {})", others.join(" and ")),
    }
}

/// An output is an array of which something was written, or one in a buffer that the program addresses and never reaches.
pub fn unwritten(arrays: &[Array], writes: &[Writes], writers: &[Option<CallStack>]) -> Vec<Finding> {
    let finding = |array: &Array| {
        let (writes, writer) = (&writes[array.buffer], &writers[array.buffer]);
        let is_untouched = writes.runs().next().is_none();
        if is_untouched && writer.is_none() {
            return None;
        }
        let ((count, ranges), size) = (array.unwritten(writes), array.size());
        let ranges: Vec<_> = ranges.iter().map(|(start, end)| format!("{start}:{end}")).collect();
        let message = format!(
            "no block writes {count} of the {size} elements of `{}`, all within [{}]. The grid may be too small",
            array.name,
            ranges.join(", ")
        );
        let stack = writer.clone().unwrap_or_default();
        (count > 0 && (count < size || is_untouched)).then_some(Finding { mistake: Mistake::Unwritten, stack, message })
    };
    arrays.iter().filter_map(finding).collect()
}
