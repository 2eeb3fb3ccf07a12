//! Respells the lines of LLVM's PTX that are valid, but that ptxas gets wrong.

use rustc_hash::{FxHashMap, FxHashSet};

pub fn respelled(ptx: &str) -> String {
    let compared = terms_of_extrema(ptx);
    let mut products = FxHashSet::default();
    let mut text = String::with_capacity(ptx.len());
    for line in ptx.split_inclusive('\n') {
        match first_words(line) {
            [".file", ..] => text += &without_escaped_quotes(line),
            ["mov.b64", low, high, whole] if low.starts_with('{') && products.contains(whole) => {
                text += &halves_by_shifting(low.trim_start_matches('{'), high.trim_end_matches('}'), whole);
            }
            ["sub.s32", result, from, amount] if compared.contains(result) => {
                text += &by_multiplying(result, from, amount)
            }
            ["neg.s32", result, amount, _] if compared.contains(result) => text += &by_complement(result, amount),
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

/// An instruction, and its first three operands.
fn first_words(line: &str) -> [&str; 4] {
    let mut words = line.split(|letter: char| letter.is_whitespace() || ",;".contains(letter));
    std::array::from_fn(|_| words.find(|word| !word.is_empty()).unwrap_or_default())
}

/// The registers that reach a 32-bit minimum or maximum through sums and copies. ptxas also makes those out of `selp`.
fn terms_of_extrema(ptx: &str) -> FxHashSet<&str> {
    let mut sources = FxHashMap::<&str, Vec<&str>>::default();
    let mut pending = Vec::new();
    for [instruction, result, first, second] in ptx.lines().map(first_words) {
        match instruction.split('.').next() {
            _ if !(instruction.ends_with("s32") || instruction.ends_with("u32") || instruction.ends_with("b32")) => {}
            Some("min" | "max" | "selp") => pending.extend([first, second]),
            Some("add" | "sub" | "neg" | "mov") => sources.entry(result).or_default().extend([first, second]),
            _ => {}
        }
    }
    let mut terms = FxHashSet::default();
    while let Some(register) = pending.pop() {
        terms.insert(register);
        pending.extend(sources.remove(register).unwrap_or_default());
    }
    terms
}

/// For sm_90 and sm_100, ptxas 13.0 and 13.5 make one instruction of `min(a - b, c)`. If unrolling then shows that `a` is a
/// constant, they negate that in place of `b`. They fuse no negation that comes from a product. The driver may compile
/// any earlier target's PTX for those GPUs.
fn by_multiplying(result: &str, from: &str, amount: &str) -> String {
    format!("\tmad.lo.s32 \t{result}, {amount}, -1, {from};\n")
}

/// The same for a negation, into which ptxas would turn a bare product by -1.
fn by_complement(result: &str, amount: &str) -> String {
    format!("\tnot.b32 \t{result}, {amount};\n\tadd.s32 \t{result}, {result}, 1;\n")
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

    #[test]
    fn only_differences_that_reach_an_extremum_become_products() {
        let rest = "\tadd.s32 \t%r4, %r3, 5;\n\tmin.s32 \t%r5, %r4, %r1;\n\tsub.s32 \t%r6, %r5, %r2;\n";
        let respelled = respelled(&format!("\tsub.s32 \t%r3, %r1, %r2;\n{rest}"));
        assert_eq!(respelled, format!("\tmad.lo.s32 \t%r3, %r2, -1, %r1;\n{rest}"));
    }
}
