//! A generated program, and how its results are judged.

use tilewright::{Diagnostic, Element, Launch, Severity, Source};
use tilewright_abi::pages::SharedLaunch;
use tilewright_interpreter::Watch;
use tilewright_interpreter::number::{decode, signed};

/// The name of every generated entry.
pub const ENTRY: &str = "fuzz";

pub struct Case {
    /// In the tile dialect.
    pub text: String,
    pub launch: Launch,
    /// One for each of the launch's buffers.
    pub buffers: Vec<Buffer>,
    /// What a recipe can remove, outermost first.
    pub(crate) parts: Vec<u64>,
    /// What a recipe can focus on, innermost first.
    pub(crate) values: Vec<u64>,
}

/// How to read and compare one buffer. All NaNs are equal.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Buffer {
    pub element: Element,
    /// A float may differ from the expected `v` by this times `1 + |v|`. Without one, even the signs of zeros count.
    pub tolerance: Option<f64>,
}

impl Case {
    pub fn source(&self) -> Source<'_> {
        Source { name: "program.mlir", bytes: self.text.as_bytes() }
    }

    /// The buffers as the interpreter leaves them, and what it prints. A generated program makes no mistake, so a
    /// finding is an error: of the generator, or a false alarm of the interpreter's checks.
    pub fn expected(&self) -> Result<(Vec<Vec<u8>>, String), Diagnostic> {
        let mut launch = self.launch.clone();
        let describe = &|buffer, offset| format!("byte {offset} of buffer {buffer}");
        let watch = Watch { mistakes: true, non_finite: false, capture: None, describe };
        let printed = tilewright::internal::with_entry(self.source(), ENTRY, |entry| {
            SharedLaunch::lend(&mut launch, |launch| {
                let run = tilewright_interpreter::run_shared(entry, &launch, Some(&watch), &|| {});
                let finding = run.observations.findings.into_iter().next();
                let alarm = finding.map(|finding| Diagnostic {
                    severity: Severity::Error,
                    position: finding.stack.0.first().cloned(),
                    message: finding.message,
                });
                (run.writes, run.outcome.map_err(Diagnostic::from).and(alarm.map_or(Ok(run.printed), Err)))
            })
        })?;
        Ok((launch.buffers, printed))
    }

    /// Describes the first buffer that is wrong.
    pub fn difference(&self, found: &[Vec<u8>], expected: &[Vec<u8>]) -> Option<String> {
        let mut differing = (0..self.buffers.len()).filter(|&number| found[number] != expected[number]);
        differing.find_map(|number| {
            let buffer = self.buffers[number];
            let pairs = buffer.elements(&found[number]).into_iter().zip(buffer.elements(&expected[number]));
            let count = pairs.len();
            let mut wrong = pairs.enumerate().filter(|&(_, (found, wanted))| !buffer.agrees(found, wanted));
            let (position, (found, wanted)) = wrong.next()?;
            let (found, wanted, wrong) = (buffer.show(found), buffer.show(wanted), wrong.count() + 1);
            Some(format!(
                "a{number}[{position}] is {found}, not {wanted}; {wrong} of {count} {} differ",
                buffer.element
            ))
        })
    }
}

impl Buffer {
    fn elements(self, bytes: &[u8]) -> Vec<u64> {
        if self.element.bits() == 4 {
            return bytes.iter().flat_map(|&byte| [byte & 15, byte >> 4]).map(u64::from).collect();
        }
        let word = |item: &[u8]| item.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
        bytes.chunks(self.element.bytes() as usize).map(word).collect()
    }

    fn agrees(self, found: u64, wanted: u64) -> bool {
        if found == wanted || !self.element.is_float() {
            return found == wanted;
        }
        let [found, wanted] = [found, wanted].map(|bits| decode(bits, self.element));
        let is_near = |tolerance| wanted.is_finite() && (found - wanted).abs() <= tolerance * (1.0 + wanted.abs());
        found.is_nan() && wanted.is_nan() || self.tolerance.is_some_and(is_near)
    }

    fn show(self, bits: u64) -> String {
        match self.element {
            Element::I1 => bits.to_string(),
            element if element.is_float() => format!("{:?} ({bits:#x})", decode(bits, element)),
            element => signed(bits, element).to_string(),
        }
    }
}
