//! The templates of the explanation and the roofline.

use anyhow::{Context, Result};
use minijinja::{AutoEscape, Environment, UndefinedBehavior};
use serde_json::Value;

pub fn render(template: &str, escape: AutoEscape, values: &Value) -> Result<String> {
    let mut environment = Environment::new();
    environment.set_auto_escape_callback(move |_| escape);
    environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    environment.set_trim_blocks(true);
    environment.set_lstrip_blocks(true);
    environment.render_str(template, values).context("cannot fill in a template")
}
