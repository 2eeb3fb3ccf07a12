//! What each call computes, on the interpreter and on the simulator.

use tilewright::Element::{F16, F32, F64, I1, I8, I32, I64};
use tilewright::build::Function::*;
use tilewright::build::{
    Access, Builder, Counter, Mode, Order, Padding, Program, Result, Rounding, Scope, Update, Value,
};
use tilewright::{Emit, Launch};

use super::{options, pointer, ptx, simulate};

super::tests!(integers, floats, conversions, shapes, combiners, control_flow, memory, own_memory, hints);

/// Values, each with what its elements must be.
type Expected = Vec<(Value, Vec<f64>)>;

fn is(value: Result<Value>, elements: &[impl Copy + Into<f64>]) -> (Value, Vec<f64>) {
    (value.unwrap(), elements.iter().map(|&element| element.into()).collect())
}

/// `build` also gets a pointer to the `i32` numbers 10 to 17. Gives what the kernel prints.
fn check(build: fn(&Builder, Value) -> Result<Expected>) -> String {
    let (mut program, mut expected) = (Program::new("ops"), Vec::new());
    let store_all = |b: &Builder| {
        let (numbers, out) = (b.pointer_parameter(I32)?, b.pointer_parameter(F64)?);
        for (case, (value, elements)) in build(b, numbers)?.into_iter().enumerate() {
            let (start, length) = (b.offset(out, b.i32(expected.len() as i32)?)?, elements.len());
            let view = b.view(start, &[b.i32(length as i32)?], &[b.i32(1)?], None)?;
            b.store(view, &[b.i32(0)?], b.reshape(b.convert(value, F64)?, &[length])?, Access::new())?;
            expected.extend(elements.into_iter().map(|element| (case, element)));
        }
        Ok(())
    };
    program.entry("ops", store_all).unwrap();
    let buffers = vec![(10..18).flat_map(i32::to_le_bytes).collect(), vec![0x55; expected.len() * 8]];
    let mut simulated = Launch { grid: [1; 3], arguments: vec![pointer(0), pointer(1)], buffers };
    let mut interpreted = simulated.clone();
    let printed = tilewright::interpret(program.source(), "ops", &mut interpreted).unwrap();
    assert_eq!(simulate(&ptx(program.source(), "sm_80"), &mut simulated), printed);
    for launch in [interpreted, simulated] {
        for (&bytes, &(case, expected)) in launch.buffers[1].as_chunks().0.iter().zip(&expected) {
            let found = f64::from_le_bytes(bytes);
            let is_close = (found - expected).abs() < 1e-6 || found.is_nan() && expected.is_nan();
            assert!(is_close, "case {case}: {found}, not {expected}");
        }
    }
    printed
}

fn integers() {
    check(|b, _| {
        let x = [b.integer(I8, &[], -7)?, b.integer(I8, &[], 2)?];
        // As unsigned, -7 is 249.
        let table = [
            (Add, -5, -5),
            (Sub, -9, -9),
            (Mul, -14, -14),
            (Div, -3, 124),
            (Rem, -1, 1),
            (CeilDiv, -3, 125),
            (FloorDiv, -4, 124),
            (Neg, 7, 7),
            (Abs, 7, -7),
            (Min, -7, 2),
            (Max, 2, -7),
            (Minimum, -7, 2),
            (Maximum, 2, -7),
            (And, 0, 0),
            (Or, -5, -5),
            (Xor, -5, -5),
            (Not, 6, 6),
            (Shl, -28, -28),
            (Shr, -2, 62),
            (Equal, 0, 0),
            (NotEqual, 1, 1),
            (Less, 1, 0),
            (LessEqual, 1, 0),
            (Greater, 0, 1),
            (GreaterEqual, 0, 1),
        ];
        let mut all = Vec::new();
        for (function, signed, unsigned) in table {
            let x = &x[..function.arity()];
            all.push(is(b.apply(function, x), &[signed]));
            all.push(is(b.apply_with(function, x, Mode::new().unsigned()), &[unsigned]));
        }
        let ties = [(Less, 0), (LessEqual, 1), (Greater, 0), (GreaterEqual, 1), (Xor, 0), (Or, 2)];
        all.extend(ties.map(|(function, result)| is(b.apply(function, &[x[1]; 2]), &[result])));
        all.push(is(b.apply(Less, &[b.integer(I1, &[], 0)?, b.integer(I1, &[], 1)?]), &[1]));
        Ok(all)
    });
}

fn floats() {
    check(|b, _| {
        let (x, y, nan) = (0.75f64, -0.5, f64::NAN);
        let apply = |function: tilewright::build::Function, operands: [f64; 3]| {
            b.apply(function, &operands.map(|operand| b.float(F32, &[], operand).unwrap())[..function.arity()])
        };
        let exact = [(Add, 0.25), (Sub, 1.25), (Mul, -0.375), (Div, -1.5), (Rem, 0.25), (Neg, -x), (Abs, x), (Min, y)];
        let rounded = [(Max, x), (Minimum, y), (Maximum, x), (Fma, 1.625), (Ceil, 1.0), (Floor, 0.0), (Less, 0.0)];
        let powers = [(Sqrt, x.sqrt()), (Rsqrt, x.powf(y)), (Pow, x.powf(y)), (Exp, x.exp()), (Exp2, x.exp2())];
        let logs = [(Log, x.ln()), (Log2, x.log2()), (Erf, 0.71115563), (Erfc, 0.28884437), (Atan2, x.atan2(y))];
        let angles = [(Sin, x.sin()), (Cos, x.cos()), (Tan, x.tan()), (Sinh, x.sinh()), (Cosh, x.cosh())];
        let plain = [&exact[..], &rounded, &powers, &logs, &angles, &[(Tanh, x.tanh()), (Greater, 1.0)]].concat();
        let mut all: Expected =
            plain.iter().map(|&(function, result)| is(apply(function, [x, y, 2.0]), &[result])).collect();
        let with_nan =
            [(Min, x), (Max, x), (Minimum, nan), (Maximum, nan), (NotEqual, 1.0), (Equal, 0.0), (LessEqual, 0.0)];
        all.extend(with_nan.map(|(function, result)| is(apply(function, [x, nan, 0.0]), &[result])));
        let (large, small) = (b.float(F32, &[], 1e8)?, b.float(F32, &[], 1e-40)?);
        all.push(is(b.apply_with(Add, &[large, small], Mode::new().rounding(Rounding::Up)), &[1e8 + 8.0]));
        all.push(is(b.bitcast(b.apply_with(Add, &[small, small], Mode::new().flush_to_zero())?, I32), &[0]));
        Ok(all)
    });
}

fn conversions() {
    check(|b, numbers| {
        let (unsigned, byte, ones) = (Mode::new().unsigned(), b.integer(I8, &[], 255)?, b.integer(I8, &[2, 2], -1)?);
        let (up, address) =
            (Mode::new().rounding(Rounding::Up), b.add(b.bitcast(numbers, I64)?, b.integer(I64, &[], 4)?)?);
        Ok(vec![
            is(b.convert(byte, I32), &[-1]),
            is(b.convert_with(byte, I32, unsigned), &[255]),
            is(b.convert_with(byte, F32, unsigned), &[255]),
            is(b.convert(b.i32(258)?, I8), &[2]),
            is(b.convert(b.convert(b.i32(2)?, I1)?, I32), &[1]),
            is(b.convert(b.float(F32, &[], 0.25)?, I1), &[1]),
            is(b.convert(b.float(F32, &[], -2.9)?, I32), &[-2]),
            is(b.convert_with(b.float(F32, &[], -2.9)?, I32, unsigned), &[0]),
            is(b.convert(b.float(F32, &[], 2049.0)?, F16), &[2048]),
            is(b.convert_with(b.float(F32, &[], 2049.0)?, F16, up), &[2050]),
            is(b.bitcast(b.i32(0x3fc0_0000)?, F32), &[1.5]),
            is(b.gather(b.pointer_cast(address, I8)?, Access::new()).map(|(tile, _)| tile), &[11]),
            is(b.mma(ones, ones, b.integer(I32, &[2, 2], 5)?), &[7; 4]),
            is(b.mma_with(ones, ones, b.integer(I32, &[2, 2], 0)?, unsigned), &[130_050; 4]),
        ])
    });
}

fn shapes() {
    check(|b, _| {
        let (line, [zero, one]) = (b.iota(I32, 4)?, [b.i32(0)?, b.assume_between(b.num_blocks(2)?, 1, 9)?]);
        let square = b.reshape(line, &[2, 2])?;
        assert_eq!((b.shape(square)?, b.element(square)?), (vec![2, 2], I32));
        Ok(vec![
            is(b.permute(square, &[1, 0]), &[0, 2, 1, 3]),
            is(b.broadcast(line, &[2, 4]), &[0, 1, 2, 3, 0, 1, 2, 3]),
            is(b.broadcast(b.reshape(line, &[4, 1])?, &[1, 4, 2]), &[0, 0, 1, 1, 2, 2, 3, 3]),
            is(b.extract(square, &[zero, one], &[2, 1]), &[1, 3]),
            is(b.insert(line, &[one], b.broadcast(one, &[2])?), &[0, 1, 1, 1]),
            is(b.concatenate(square, b.add(square, square)?, 1), &[0, 1, 0, 2, 2, 3, 4, 6]),
            is(b.select(b.convert(zero, I1)?, b.add(line, line)?, line), &[0, 1, 2, 3]),
        ])
    });
}

fn combiners() {
    check(|b, _| {
        let line = b.iota(I32, 4)?;
        let mixed = b.sub(b.apply(Xor, &[line, b.integer(I32, &[4], 2)?])?, b.integer(I32, &[4], 5)?)?;
        let folds = [(Add, -14), (Mul, 120), (Min, -5), (Max, -2), (And, -8), (Or, -1), (Xor, 4)];
        let mut all: Expected = folds.map(|(function, result)| is(b.reduce(function, mixed, 0), &[result])).into();
        let best = b.reduce_with(&[(mixed, b.i32(i32::MIN)?), (line, b.i32(0)?)], 0, |x, y| {
            b.branch(b.apply(Greater, &[x[0], y[0]])?, |is_first| Ok(if is_first { x } else { y }.into()))
        })?;
        let latest = |x: &[Value], y: &[Value]| Ok(vec![b.select(b.convert(y[0], I1)?, y[0], x[0])?]);
        let backwards = b.scan_with(&[(line, b.i32(0)?)], 0, true, latest)?;
        all.extend([
            is(Ok(best[1]), &[1]),
            is(Ok(backwards[0]), &[1, 1, 2, 3]),
            is(b.scan(Add, mixed, 0), &[-3, -5, -10, -14]),
            is(b.reduce(Max, b.convert(b.reshape(mixed, &[2, 2])?, F16)?, 0), &[-3, -2]),
            is(b.reduce(Min, b.convert(line, I1)?, 0), &[0]),
        ]);
        Ok(all)
    });
}

fn control_flow() {
    let printed = check(|b, _| {
        let counter = Counter::new(b.i32(-2)?, b.i32(5)?).step(b.i32(3)?);
        let counted = b.for_loop(counter, &[b.i32(100)?, b.join(&[])?], |i, carried| {
            Ok(vec![b.add(carried[0], i)?, b.print("i = %d\n", &[i], Some(carried[1]))?])
        })?;
        let doubled =
            b.repeat(&[b.i32(3)?], |x| Ok((b.apply(Less, &[x[0], b.i32(20)?])?, vec![b.add(x[0], x[0])?])))?;
        let is_first = b.apply(Equal, &[b.block_id(0)?, b.i32(0)?])?;
        let chosen = b.branch(is_first, |is_first| Ok(vec![b.integer(I32, &[2], if is_first { 7 } else { 8 })?]))?;
        b.assert(is_first, "there is one block")?;
        Ok(vec![is(Ok(counted[0]), &[103]), is(Ok(doubled[0]), &[48]), is(Ok(chosen[0]), &[7, 7])])
    });
    assert_eq!(printed, "i = -2\ni = 1\ni = 4\n");
}

fn memory() {
    check(|b, numbers| {
        let (line, after) = (b.iota(I32, 4)?, |token| Access::new().after(token));
        let view = b.view(numbers, &[b.i32(6)?], &[b.i32(1)?], Some(Padding::Zero))?;
        let (pointers, mask) = (b.offset(b.broadcast(numbers, &[4])?, line)?, b.convert(line, I1)?);
        let (stepped, first) = b.load(view, &[b.i32(1)?], &[4], Access::new().steps(&[3]))?;
        let (gathered, second) = b.gather(pointers, Access::new().mask(mask).other(stepped))?;
        let scattered = b.scatter(pointers, line, after(first).after(second).mask(mask))?;
        let (old, added) =
            b.atomic(Update::Add, pointers, line, after(scattered).order(Order::AcqRel, Scope::Block))?;
        let (_, swapped) = b.compare_exchange(pointers, b.integer(I32, &[4], 4)?, stepped, after(added))?;
        let stored = b.store(view, &[b.i32(1)?], line, after(swapped))?;
        let (last, _) = b.load(view, &[b.i32(0)?], &[8], after(stored).order(Order::Acquire, Scope::Device))?;
        Ok(vec![
            is(Ok(stepped), &[13, 14, 15, 0]),
            is(Ok(gathered), &[13, 11, 12, 13]),
            is(Ok(old), &[10, 1, 2, 3]),
            is(Ok(last), &[10, 2, 15, 6, 0, 1, 0, 0]),
        ])
    });
}

fn hints() {
    let mut program = Program::new("hints");
    program.entry("first", |b| b.hint("occupancy=2").and(b.hint("sm_90.occupancy=3"))).unwrap();
    let second = |b: &Builder| {
        let (n, access) = (b.parameter(I32)?, Access::new().hint("latency=4").hint("sm_90.allow_tma=false"));
        let view = b.view(b.pointer_parameter(F32)?, &[n], &[n], None)?;
        let iteration = |i, _: &[Value]| b.load(view, &[i], &[8], access).map(|_| Vec::new());
        b.for_loop(Counter::new(b.i32(0)?, n).hint("unroll=4"), &[], iteration).map(drop)
    };
    program.entry("second", second).unwrap();
    let text =
        String::from_utf8(tilewright::compile(program.source(), Emit::Tile, &options("sm_90")).unwrap().bytes).unwrap();
    for hints in
        ["<occupancy = 2, sm_90 = {occupancy = 3}>", "<latency = 4, sm_90 = {allow_tma = false}>", "<unroll = 4>"]
    {
        assert!(text.contains(hints), "{text}");
    }
}

fn own_memory() {
    let mut program = Program::new("own");
    program.global("table", I32, &[7, -8, 9].map(i32::to_le_bytes).concat()).unwrap();
    let build = |b: &Builder| {
        let (out, second) = (b.pointer_parameter(I32)?, b.offset(b.address_of("table")?, b.i32(1)?)?);
        let (scratch, system) =
            (b.alloca(I32, 2, Scope::Block)?, || Access::new().order(Order::Relaxed, Scope::System));
        let kept = b.scatter(scratch, b.gather(second, Access::new())?.0, Access::new())?;
        let number = b.gather(scratch, Access::new().after(kept))?.0;
        let stored = b.multimem_store(out, number, Access::new())?;
        let added = b.multimem_update(Update::Add, out, b.i32(100)?, system().after(stored))?;
        let (sum, _) = b.multimem_load(Update::Max, out, Access::new().after(added))?;
        b.scatter(b.offset(out, b.i32(1)?)?, b.add(sum, sum)?, Access::new())?;
        assert_eq!(b.address_of("chair").unwrap_err().message, "the program has no global `chair`");
        assert!(b.alloca(I32, 0, Scope::Device).is_err());
        Ok(())
    };
    program.entry("own", build).unwrap();
    let before = program.clone();
    assert_eq!(program.global("own", I8, &[0]).unwrap_err().message, "the program already has an entry `own`");
    assert_eq!(program.entry("table", |_| Ok(())).unwrap_err().message, "the program already has a global `table`");
    assert!(program.global("odd", I32, &[0; 5]).is_err() && program.global("empty", I32, &[]).is_err());
    assert_eq!(program, before);

    let mut simulated = Launch { grid: [1; 3], arguments: vec![pointer(0)], buffers: vec![vec![0; 8]] };
    let mut interpreted = simulated.clone();
    tilewright::interpret(program.source(), "own", &mut interpreted).unwrap();
    simulate(&ptx(program.source(), "sm_90"), &mut simulated);
    for launch in [interpreted, simulated] {
        assert_eq!(launch.buffers[0], [92, 184].map(i32::to_le_bytes).concat());
    }
}
