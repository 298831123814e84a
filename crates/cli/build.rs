//! Links the command for fast start-up: loading shared libraries would take longer than the rest of start-up.
//!
//! The executable is position-independent, so its address is random. On x86-64 it is linked statically if glibc's
//! static archives are installed, with packed relocations if glibc can apply them. Cargo cannot enable `crt-static` for
//! a single binary, so linker scripts replace the shared libraries that rustc requests. Set `PROPFAN_PLAIN_LINK` to
//! link normally.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-env-changed=PROPFAN_PLAIN_LINK");
    let variable = |name| env::var(name).unwrap_or_default();
    // The host's `cc` cannot find the archives of another target.
    let has_linker = variable("TARGET") == variable("HOST") || env::var_os("RUSTC_LINKER").is_some();
    let is_customized = variable("CARGO_CFG_TARGET_FEATURE").contains("crt-static")
        || ["PROPFAN_PLAIN_LINK", "CARGO_CFG_SANITIZE"].iter().any(|name| env::var_os(name).is_some());
    // On AArch64, static glibc leaves the program break unaligned. Its `malloc` then aborts if the first `brk` fails and
    // a later one succeeds, which happens to a position-independent executable under qemu.
    if !has_linker || variable("TARGET") != "x86_64-unknown-linux-gnu" || is_customized {
        return Ok(());
    }
    if let [Some(libc), Some(libm), Some(unwinder), Some(_)] =
        ["libc.a", "libm.a", "libgcc_eh.a", "rcrt1.o"].map(find_library_file)
    {
        let directory = PathBuf::from(variable("OUT_DIR"));
        for library in ["libc.so", "libm.so", "libgcc_s.so"] {
            fs::write(directory.join(library), format!("GROUP(\"{libm}\" \"{libc}\" \"{unwinder}\" -lgcc)"))?;
        }
        println!("cargo::rustc-link-arg-bins=-static-pie");
        if supports_packed_relocations() {
            println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
        }
        println!("cargo::rustc-link-arg-bins=-L{}", directory.display());
    }
    Ok(())
}

/// Whether glibc is at least 2.36, the first that applies `DT_RELR` relocations. It has a symbol version for them.
fn supports_packed_relocations() -> bool {
    const VERSION: &[u8] = b"GLIBC_ABI_DT_RELR";
    let library = find_library_file("libc.so.6").and_then(|path| fs::read(path).ok());
    library.is_some_and(|bytes| bytes.windows(VERSION.len()).any(|window| window == VERSION))
}

fn find_library_file(name: &str) -> Option<String> {
    let linker = env::var_os("RUSTC_LINKER").unwrap_or("cc".into());
    let output = Command::new(linker).arg(format!("-print-file-name={name}")).output().ok()?;
    let path = String::from_utf8(output.stdout).ok()?.trim().to_owned();
    Path::new(&path).is_absolute().then_some(path)
}
