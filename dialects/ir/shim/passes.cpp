// What MLIR's C API lacks: registering passes, selective registration, the tools' mains, and a few queries.

#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Support.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/MemRefToLLVM/MemRefToLLVM.h"
#include "mlir/Conversion/NVVMToLLVM/NVVMToLLVM.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/GPU/GPUToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"
#include "mlir/Tools/mlir-lsp-server/MlirLspServerMain.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace mlir;

extern "C" bool tilewright_run_pass(const void *pass, MlirOperation module);
extern "C" void tilewright_insert_dialects(MlirDialectRegistry registry);

namespace {
struct RustPass : OperationPass<ModuleOp> {
  RustPass(StringRef name, StringRef summary, const void *pass)
      : OperationPass(TypeID::getFromOpaquePointer(pass)), name(name), summary(summary), pass(pass) {}
  StringRef getName() const override { return name; }
  StringRef getArgument() const override { return name; }
  StringRef getDescription() const override { return summary; }
  std::unique_ptr<Pass> clonePass() const override { return std::make_unique<RustPass>(name, summary, pass); }
  void getDependentDialects(DialectRegistry &registry) const override { tilewright_insert_dialects(wrap(&registry)); }
  void runOnOperation() override {
    if (!tilewright_run_pass(pass, wrap(getOperation().getOperation())))
      signalPassFailure();
  }
  StringRef name, summary;
  const void *pass;
};

// LLVM makes any failed write fatal when its standard streams are destroyed. A broken standard error, or a reader of
// `--help` that stops early, is no error. The streams are made first so that the handler runs before their destructors.
void forgiveLostMessages() {
  static llvm::raw_fd_ostream &out = llvm::outs(), &errors = llvm::errs();
  std::atexit([] {
    out.flush();
    if (out.error() == std::errc::broken_pipe)
      out.clear_error();
    errors.clear_error();
  });
}
} // namespace

extern "C" {
void tilewrightRegisterPass(MlirStringRef name, MlirStringRef summary, const void *pass) {
  registerPass([=] { return std::make_unique<RustPass>(unwrap(name), unwrap(summary), pass); });
}

void tilewrightRegisterPipeline(MlirStringRef name, MlirStringRef summary, MlirStringRef passes) {
  auto build = [name = unwrap(name).str(), text = unwrap(passes).str()](
                   OpPassManager &manager, StringRef options, function_ref<LogicalResult(const Twine &)> fail) {
    if (options.empty())
      return parsePassPipeline(text, manager);
    return fail("`" + name + "` takes no options, but got `" + options +
                "`. The target is the module's attribute, as in `module attributes {tile.arch = \"sm_80\"}`");
  };
  registerPassPipeline(unwrap(name), unwrap(summary), build, [](auto describe) { describe(EmptyPipelineOptions()); });
}

void tilewrightRegisterExtensions(MlirDialectRegistry wrapped) {
  DialectRegistry &registry = *unwrap(wrapped);
  arith::registerConvertArithToLLVMInterface(registry);
  cf::registerConvertControlFlowToLLVMInterface(registry);
  ub::registerConvertUBToLLVMInterface(registry);
  vector::registerConvertVectorToLLVMInterface(registry);
  registerConvertMathToLLVMInterface(registry);
  registerConvertMemRefToLLVMInterface(registry);
  registerConvertNVVMToLLVMInterface(registry);
  registerBuiltinDialectTranslation(registry);
  registerGPUDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
  registerNVVMDialectTranslation(registry);
}

bool tilewrightOptParse(int argc, char **argv, MlirDialectRegistry registry, MlirStringCallback append, void *input,
                        void *output) {
  forgiveLostMessages();
  auto [inputName, outputName] =
      registerAndParseCLIOptions(argc, argv, "Runs Tilewright's passes on tile dialect text\n", *unwrap(registry));
  append(wrap(StringRef(inputName)), input);
  append(wrap(StringRef(outputName)), output);
  MlirOptMainConfig config = MlirOptMainConfig::createFromCLOptions();
  return !config.shouldShowDialects() && !config.shouldListPasses();
}

bool tilewrightOptRun(MlirStringRef program, MlirStringRef name, MlirDialectRegistry registry,
                      MlirStringCallback append, void *output) {
  std::string bytes;
  llvm::raw_string_ostream stream(bytes);
  auto buffer = llvm::MemoryBuffer::getMemBufferCopy(unwrap(program), unwrap(name));
  LogicalResult result =
      MlirOptMain(stream, std::move(buffer), *unwrap(registry), MlirOptMainConfig::createFromCLOptions());
  append(wrap(StringRef(bytes)), output);
  return succeeded(result);
}

bool tilewrightServeLanguage(int argc, char **argv, MlirDialectRegistry registry) {
  forgiveLostMessages();
  return succeeded(MlirLspServerMain(argc, argv, *unwrap(registry)));
}

MlirModule tilewrightParse(MlirContext context, MlirStringRef text, MlirStringRef name) {
  return wrap(parseSourceString<ModuleOp>(unwrap(text), unwrap(context), unwrap(name)).release());
}

void tilewrightEmit(MlirLocation location, bool isWarning, MlirStringRef message) {
  (isWarning ? emitWarning(unwrap(location)) : emitRemark(unwrap(location))) << unwrap(message);
}

void tilewrightQuietDiagnostics(MlirContext context) { unwrap(context)->printOpOnDiagnostic(false); }

bool tilewrightIsUnneeded(MlirOperation op) { return isOpTriviallyDead(unwrap(op)); }

bool tilewrightHasNoEffect(MlirOperation op) { return isMemoryEffectFree(unwrap(op)); }
}
