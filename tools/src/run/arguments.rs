//! From the command line's ARGs to a launch.

use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result, bail, ensure};
use tilewright::{Argument, Element, Launch, Parameter, Signature};
use tilewright_interpreter::number;
use tilewright_simulator::TensorMap;

use super::array::Array;
use super::foreign;
use crate::report::messageln;
use crate::{files, numbers};

/// An array that the kernel can reach. Its bytes are the launch's buffer of the same number.
pub struct Bound {
    pub array: Array,
    /// What the first parameter that points to it takes it for.
    pub pointee: Option<Element>,
    /// Whether the buffer keeps the file's order, as `ptr:` asks. Kernels that are given strides often assume that the
    /// last is 1, so they get row-major order.
    is_raw: bool,
}

impl Bound {
    /// NAME, of `NAME.npy`.
    pub fn name(&self) -> String {
        self.array.path.file_stem().unwrap_or_default().to_string_lossy().into()
    }

    pub fn destination(&self, folder: &Path) -> PathBuf {
        folder.join(format!("{}.npy", self.name()))
    }

    /// In elements, as the buffer holds them.
    pub fn strides(&self) -> Vec<usize> {
        let shape = &self.array.shape;
        match self.is_raw && self.array.is_column_major {
            true => (0..shape.len()).map(|dim| shape[..dim].iter().product()).collect(),
            false => self.array.strides(),
        }
    }

    pub fn row_major(&self, buffer: Vec<u8>) -> Vec<u8> {
        if self.is_raw { self.array.to_row_major(buffer) } else { buffer }
    }

    pub fn write(&self, folder: &Path, buffer: &[u8]) -> Result<()> {
        let bytes = if self.is_raw { buffer.into() } else { self.array.to_file_order(buffer) };
        self.array.write(&self.destination(folder), bytes)
    }
}

/// What goes into one parameter.
pub enum Value {
    Number(String),
    Size(usize),
    Buffer {
        number: usize,
        is_raw: bool,
    },
    Map {
        number: usize,
        map: TensorMap,
    },
    /// A pointer to so many elements, or bytes, that do not exist.
    Imagined {
        count: usize,
        is_in_bytes: bool,
    },
}

#[derive(Default)]
pub struct Arguments {
    pub arrays: Vec<Bound>,
    pub buffers: Vec<Vec<u8>>,
    /// Each with the word that it came from.
    pub values: Vec<(String, Value)>,
}

impl Arguments {
    pub fn read(words: &[String]) -> Result<Self> {
        let mut arguments = Self::default();
        words.iter().try_for_each(|word| arguments.add(word))?;
        Ok(arguments)
    }

    fn add(&mut self, word: &str) -> Result<()> {
        let lower = word.to_ascii_lowercase();
        let values = if lower.starts_with("ptr:") {
            vec![Value::Buffer { number: self.bind(Path::new(&word[4..]), true)?, is_raw: true }]
        } else if lower.starts_with("map:") && !lower.ends_with(".npy") {
            let end = lower.rfind(".npy:").with_context(|| format!("expected map:NAME.npy:BOX, not `{word}`"))? + 4;
            let number = self.bind(Path::new(&word[4..end]), false)?;
            let map = foreign::tensor_map(&self.arrays[number].array, &lower[end + 1..]);
            vec![Value::Map { number, map: map.with_context(|| format!("`{word}` is not a tensor map"))? }]
        } else if lower.ends_with(".npy") || lower.ends_with(".npz") {
            // Reading an .npz says what it is, which helps more than "not a number".
            let number = self.bind(Path::new(word), false)?;
            let array = &self.arrays[number].array;
            let sizes = array.shape.iter().copied().chain(array.strides()).map(Value::Size);
            [Value::Buffer { number, is_raw: false }].into_iter().chain(sizes).collect()
        } else if let Some(extents) = lower.strip_prefix("shape:") {
            imagined_array(extents).with_context(|| format!("expected a shape such as shape:4096x64, not `{word}`"))?
        } else if let Some(count) = lower.strip_prefix("bytes:") {
            let count =
                count.parse().ok().with_context(|| format!("expected a size such as bytes:4096, not `{word}`"))?;
            vec![Value::Imagined { count, is_in_bytes: true }]
        } else {
            vec![Value::Number(word.into())]
        };
        self.values.extend(values.into_iter().map(|value| (word.into(), value)));
        Ok(())
    }

    /// A file that is named twice is one buffer.
    fn bind(&mut self, path: &Path, is_raw: bool) -> Result<usize> {
        let shown = path.display();
        if let Some(number) = self.arrays.iter().position(|bound| files::is_same(&bound.array.path, path)) {
            let bound = &self.arrays[number];
            let is_clear = bound.is_raw == is_raw || !bound.array.is_column_major;
            ensure!(is_clear, "{shown} is in Fortran order, so it cannot be passed both with and without `ptr:`");
            return Ok(number);
        }
        let (array, bytes) = Array::read(path)?;
        if is_raw && array.is_column_major {
            messageln!("warning: {shown} is in Fortran order, and `ptr:` passes its bytes in that order");
        }
        self.buffers.push(if is_raw { bytes } else { array.to_row_major(bytes) });
        let bound = Bound { array, pointee: None, is_raw };
        if let Some(other) = self.arrays.iter().find(|other| other.name() == bound.name()) {
            bail!("{} and {shown} would be written to one file: rename one", other.array.path.display());
        }
        self.arrays.push(bound);
        Ok(self.arrays.len() - 1)
    }

    /// For each parameter, the value of an integer or the bytes of an array.
    pub fn into_sizes(mut self, signature: &Signature, grid: [u32; 3]) -> Result<Vec<i64>> {
        let mut sizes = Vec::new();
        for ((_, value), parameter) in self.values.iter_mut().zip(&signature.parameters) {
            sizes.push(match *value {
                Value::Imagined { count, is_in_bytes } => {
                    *value = Value::Buffer { number: self.buffers.len(), is_raw: true };
                    let bits = if is_in_bytes { 8 } else { parameter.element.bits().max(8) };
                    count.saturating_mul(bits as usize / 8)
                }
                Value::Buffer { number, .. } => self.buffers[number].len(),
                _ => 0,
            });
        }
        self.buffers.push(Vec::new());
        let (launch, _) = self.into_launch(signature, grid)?;
        let size_or_value = |((argument, parameter), size): ((&Argument, &Parameter), usize)| match *argument {
            Argument::Scalar(bits) => number::signed(bits, parameter.element),
            Argument::Pointer { .. } => size.try_into().unwrap_or(i64::MAX),
        };
        Ok(launch.arguments.iter().zip(&signature.parameters).zip(sizes).map(size_or_value).collect())
    }

    pub fn into_launch(mut self, signature: &Signature, grid: [u32; 3]) -> Result<(Launch, Vec<Bound>)> {
        let Signature { name, parameters } = signature;
        ensure!(
            self.values.len() == parameters.len(),
            "`{name}` has {} parameters ({}), but the arguments make {}. \
             NAME.npy gives a pointer, then its shape, then its strides; ptr:NAME.npy gives the pointer alone",
            parameters.len(),
            parameters.iter().map(describe).collect::<Vec<_>>().join(", "),
            self.values.len()
        );
        let arguments = self.values.iter().zip(parameters).enumerate().map(|(position, ((word, value), parameter))| {
            argument(value, parameter, &mut self.arrays).with_context(|| {
                format!("`{word}` does not fit parameter {} ({}) of `{name}`", position + 1, describe(parameter))
            })
        });
        let launch = Launch { grid, arguments: arguments.collect::<Result<_>>()?, buffers: self.buffers };
        tilewright_runtime::check(signature, &launch)?;
        Ok((launch, self.arrays))
    }
}

/// The pointer, the shape and the strides of a row-major array.
fn imagined_array(extents: &str) -> Option<Vec<Value>> {
    let shape: Vec<usize> = extents.split('x').map(|extent| extent.parse().ok()).collect::<Option<_>>()?;
    let elements_from = |dim: usize| shape[dim..].iter().try_fold(1usize, |count, &extent| count.checked_mul(extent));
    let strides: Vec<_> = (1..=shape.len()).map(elements_from).collect::<Option<_>>()?;
    let pointer = Value::Imagined { count: elements_from(0)?, is_in_bytes: false };
    Some([pointer].into_iter().chain(shape.iter().copied().chain(strides).map(Value::Size)).collect())
}

fn describe(parameter: &Parameter) -> String {
    if parameter.is_pointer { format!("ptr<{}>", parameter.element) } else { parameter.element.to_string() }
}

fn argument(value: &Value, parameter: &Parameter, arrays: &mut [Bound]) -> Result<Argument> {
    let element = parameter.element;
    match (value, parameter.is_pointer) {
        (Value::Number(text), false) => numbers::parse(element, text).map(Argument::Scalar).map_err(Error::msg),
        (&Value::Size(size), false) if !element.is_float() => {
            ensure!(size >> (element.bits() - 1) == 0, "its extent or stride {size} is too large");
            Ok(Argument::Scalar(size as u64))
        }
        (&Value::Buffer { number, is_raw }, true) => {
            if let Some(bound) = arrays.get_mut(number) {
                if !is_raw {
                    bound.array.require_elements(element)?;
                }
                bound.pointee.get_or_insert(element);
            }
            Ok(Argument::Pointer { buffer: number, offset: 0 })
        }
        (Value::Imagined { .. }, _) => bail!("only --estimate takes an array that has no file"),
        (Value::Map { .. }, _) => bail!("only PTX from another compiler takes tensor maps"),
        (Value::Number(_), true) => bail!("expected NAME.npy or ptr:NAME.npy"),
        (Value::Size(_), _) => bail!("one of the array's extents or strides falls there"),
        (Value::Buffer { .. }, false) => bail!("expected a number"),
    }
}
