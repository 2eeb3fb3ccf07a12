fn main() -> std::process::ExitCode {
    tilewright_tools::main(tilewright_tools::Tool::LanguageServer)
}
