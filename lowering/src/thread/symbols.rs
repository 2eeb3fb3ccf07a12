//! What a module declares beside its kernels, and how a thread refers to it.

use std::cell::RefCell;

use rustc_hash::FxHashSet;
use tilewright_ir::ods::{self, llvm};
use tilewright_ir::{Attr, Block, Builder, Kind, Op, Ty, Value};

use super::Thread;

/// LLVM's numbers for the address spaces of NVPTX.
pub const GENERIC_SPACE: u32 = 0;
pub const GLOBAL_SPACE: u32 = 1;
pub const SHARED_SPACE: u32 = 3;

/// Whether the host can find a symbol by its name.
#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Linkage {
    Internal,
    External,
}

/// The body of the `gpu.module`, and the names that have been declared in it.
pub struct Symbols {
    pub block: Block,
    names: RefCell<FxHashSet<String>>,
}

impl Symbols {
    pub fn new(block: Block) -> Self {
        Self { block, names: RefCell::default() }
    }

    pub fn any_name(&self, holds: impl Fn(&str) -> bool) -> bool {
        self.names.borrow().iter().any(|name| holds(name))
    }

    pub fn fresh_name(&self, stem: &str) -> String {
        format!("tilewright${stem}{}", self.names.borrow().len())
    }

    /// Runs `declare` at the start of the module the first time that a name is asked for.
    pub fn once(&self, name: &str, b: &Builder, declare: impl FnOnce(&Builder)) {
        let is_new = self.names.borrow_mut().insert(name.into());
        if is_new {
            declare(&Builder::at_start(self.block, b.loc()));
        }
    }

    /// Declares an array of bytes in global memory, which starts as `contents`, or as zeros.
    pub fn bytes(
        &self,
        b: &Builder,
        name: &str,
        length: usize,
        contents: Option<&[u8]>,
        alignment: usize,
        linkage: Linkage,
    ) {
        self.once(name, b, |b| {
            let ctx = b.ctx();
            // One number stands for all elements.
            let numbers: Vec<u64> = contents.unwrap_or(&[0]).iter().map(|&byte| byte.into()).collect();
            let global = b
                .start(llvm::GlobalOperation::builder)
                .initializer(ods::region(None))
                .global_type(Attr::from(ctx.parse_type(&format!("!llvm.array<{length} x i8>"))).into())
                .sym_name(ctx.string(name).into())
                .linkage(ctx.parse_attribute(&format!("#llvm.linkage<{linkage}>")).into())
                .value(Attr::numbers(ctx.integer(8).with_shape(&[length]), &numbers).into())
                .alignment(Attr::integer(ctx.integer(64), alignment as i64).into())
                .addr_space(Attr::integer(ctx.integer(32), GLOBAL_SPACE.into()).into());
            b.upstream(global.build()).done();
        });
    }
}

impl Thread<'_> {
    /// An integer address as a pointer into this address space.
    pub fn pointer(&self, address: Value, space: u32) -> Value {
        self.cast(Kind::IntToPtr, address, self.ctx().llvm_pointer(space))
    }

    /// The address of an array in global memory, as an `i64`.
    pub fn symbol_address(&self, name: &str) -> Value {
        let address_of = self
            .start(llvm::AddressOfOperation::builder)
            .res(self.ctx().llvm_pointer(GLOBAL_SPACE).into())
            .global_name(self.ctx().symbol(name).into());
        let pointer = self.upstream(address_of.build()).pure();
        self.cast(Kind::PtrToInt, pointer, self.int(64))
    }

    /// Calls a function that the driver or libdevice supplies, and gives its result if it has one.
    pub fn call(&self, name: &str, arguments: &[Value], result: Option<Ty>) -> Option<Value> {
        self.declare(name, arguments, result);
        build_call(self, name, arguments, result).results().pop()
    }

    /// The same for a function of libdevice that must stay a function.
    pub fn call_out_of_line(&self, name: &str, arguments: &[Value], result: Ty) -> Value {
        self.declare(name, arguments, Some(result));
        let call = build_call(self, name, arguments, Some(result));
        call.set("no_inline", true);
        call.result()
    }

    /// Calls a function of the driver in the threads where a condition holds.
    ///
    /// The branch is in a function of its own, because MLIR and LLVM take quadratic time on thousands in a row.
    pub fn call_if(&self, condition: Value, name: &str, arguments: &[Value], result: Option<Ty>) {
        self.declare(name, arguments, result);
        let (guard_name, guard_arguments) = (format!("tilewright${name}_if"), [&[condition], arguments].concat());
        self.symbols.once(&guard_name, self, |b| {
            let body = Block::new(&Vec::from_iter(guard_arguments.iter().map(|argument| argument.ty())), b.loc());
            let guard = build_function(b, &guard_name, &guard_arguments, None, Some(body));
            // At each call of an internal function, LLVM would go through all its other calls.
            guard.set("linkage", b.ctx().parse_attribute("#llvm.linkage<linkonce_odr>"));
            let b = Builder::at_end(body, b.loc());
            b.when(body.argument(0), || {
                build_call(&b, name, &body.arguments()[1..], result);
            });
            b.upstream(b.start(llvm::ReturnOperation::builder).build()).done();
        });
        build_call(self, &guard_name, &guard_arguments, None);
    }

    fn declare(&self, name: &str, arguments: &[Value], result: Option<Ty>) {
        self.symbols.once(name, self, |b| {
            build_function(b, name, arguments, result, None);
        });
    }
}

fn build_call(b: &Builder, name: &str, arguments: &[Value], result: Option<Ty>) -> Op {
    let mut call = b.start(llvm::CallOperation::builder);
    if let Some(ty) = result {
        call = call.result(ty.into());
    }
    let call = call
        .callee_operands(&ods::values(arguments))
        .op_bundle_operands(&[])
        .callee(b.ctx().symbol(name).into())
        .op_bundle_sizes(b.ctx().integers32(&[]).into());
    b.upstream(call.build()).segments([arguments.len(), 0]).done()
}

/// Without a body, it is a declaration.
fn build_function(b: &Builder, name: &str, arguments: &[Value], result: Option<Ty>, body: Option<Block>) -> Op {
    let inputs: Vec<String> = arguments.iter().map(|argument| argument.ty().to_string()).collect();
    let output = result.map_or("void".into(), |ty| ty.to_string());
    let signature = b.ctx().parse_type(&format!("!llvm.func<{output} ({})>", inputs.join(", ")));
    let function = b
        .start(llvm::LLVMFuncOperation::builder)
        .body(ods::region(body))
        .sym_name(b.ctx().string(name).into())
        .function_type(Attr::from(signature).into());
    b.upstream(function.build()).done()
}
