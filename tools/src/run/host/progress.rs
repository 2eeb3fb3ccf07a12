//! A progress bar on standard error, if that is a terminal and the run is long.

use std::sync::Once;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

const QUIET_FOR: Duration = Duration::from_secs(1);

pub struct Progress {
    bar: ProgressBar,
    /// A block is done once every device has run it.
    devices: u64,
    finished: AtomicU64,
    shown: Once,
}

impl Progress {
    /// Takes the blocks that each device will run.
    pub fn new(entry: &str, blocks: Vec<u64>) -> Self {
        let style = ProgressStyle::with_template("{msg:.40} {wide_bar} {pos}/{len} blocks, {eta} left");
        let bar = ProgressBar::with_draw_target(blocks.first().copied(), ProgressDrawTarget::hidden())
            .with_style(style.expect("the template is valid"))
            .with_message(entry.to_owned())
            .with_finish(ProgressFinish::AndClear);
        Self { bar, devices: blocks.len() as u64, finished: AtomicU64::new(0), shown: Once::new() }
    }

    pub fn advance(&self) {
        let finished = self.finished.fetch_add(1, Ordering::Relaxed) + 1;
        self.bar.set_position((finished / self.devices).min(self.bar.length().unwrap_or(0)));
        if self.bar.elapsed() > QUIET_FOR {
            self.shown.call_once(|| self.bar.set_draw_target(ProgressDrawTarget::stderr()));
        }
    }
}
