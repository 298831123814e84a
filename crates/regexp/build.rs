//! Lists the RGI emoji sequences, which ICU4X lacks, one to a line. As one string they cost the
//! executable no relocations at start-up, where the tables of `emojis` would cost thousands.

use std::path::PathBuf;

fn main() {
    // The Unicode version of the ICU4X data that serves every other property.
    let version = emojis::UnicodeVersion::new(17, 0);
    let mut lines = String::new();
    for base in emojis::iter() {
        let variants = base.skin_tones().map_or(vec![base], Iterator::collect);
        for emoji in variants.into_iter().filter(|emoji| emoji.unicode_version() <= version) {
            lines += emoji.as_str();
            lines.push('\n');
        }
    }
    let directory = PathBuf::from(std::env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR"));
    std::fs::write(directory.join("emoji.txt"), lines).expect("OUT_DIR is writable");
    println!("cargo::rerun-if-changed=build.rs");
}
