//! Respells the lines of LLVM's PTX that are valid, but that ptxas gets wrong.

use rustc_hash::FxHashSet;

pub fn respelled(ptx: &str) -> String {
    let mut products = FxHashSet::default();
    let mut text = String::with_capacity(ptx.len());
    for line in ptx.split_inclusive('\n') {
        let mut words = line.split(|letter: char| letter.is_whitespace() || ",;".contains(letter));
        let mut next = || words.find(|word| !word.is_empty()).unwrap_or_default();
        match [next(), next(), next(), next()] {
            [".file", ..] => text += &without_escaped_quotes(line),
            ["mov.b64", low, high, whole] if low.starts_with('{') && products.contains(whole) => {
                text += &halves_by_shifting(low.trim_start_matches('{'), high.trim_end_matches('}'), whole);
            }
            [instruction, result, ..] => {
                if instruction.starts_with("mul.") || instruction.starts_with("mad.") {
                    products.insert(result);
                }
                text += line;
            }
        }
    }
    text
}

/// ptxas ends a file's name at any quote, even an escaped one.
fn without_escaped_quotes(line: &str) -> String {
    line.replace(r"\\", r"\134").replace("\\\"", r"\042")
}

/// ptxas 13.0 and 13.5 take the high half of a product that `mov.b64` unpacks to be linear in its factors. In a loop they
/// turn `high(x * m) * d` into `x * high(m * d)`, which is another number. They leave a shift alone.
fn halves_by_shifting(low: &str, high: &str, whole: &str) -> String {
    let low_half = if low == "_" { String::new() } else { format!("\tcvt.u32.u64 \t{low}, {whole};\n") };
    let high_half = format!("\t{{ .reg .b64 shifted; shr.u64 shifted, {whole}, 32; cvt.u32.u64 {high}, shifted; }}\n");
    if high == "_" { low_half } else { low_half + &high_half }
}

#[cfg(test)]
mod tests {
    use super::respelled;

    #[test]
    fn only_products_are_unpacked_by_a_shift() {
        let ptx = "\tmul.lo.s64 \t%rd3, %rd1, %rd2;\n\tmov.b64 \t{%r1, %r2}, %rd3;\n\tmov.b64 \t{_, %r3}, %rd1;\n";
        let expected = "\tmul.lo.s64 \t%rd3, %rd1, %rd2;\n\tcvt.u32.u64 \t%r1, %rd3;\n\
                        \t{ .reg .b64 shifted; shr.u64 shifted, %rd3, 32; cvt.u32.u64 %r2, shifted; }\n\
                        \tmov.b64 \t{_, %r3}, %rd1;\n";
        assert_eq!(respelled(ptx), expected);
    }
}
