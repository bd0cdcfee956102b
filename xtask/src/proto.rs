//! The generated gRPC code is committed, so that building wattrig needs no protobuf compiler.

use std::path::{Path, PathBuf};

use crate::{Outcome, repository};

const FILES: [&str; 3] =
    ["wattrig/v1/host.proto", "wattrig/v1/device.proto", "wattrig/v1/power.proto"];

pub fn generated_dir() -> PathBuf {
    repository().join("proto/src/generated")
}

pub fn generate(into: &Path) -> Outcome {
    let descriptors = protox::compile(FILES, [repository().join("proto")])?;
    tonic_prost_build::configure()
        .out_dir(into)
        .bytes(".")
        .btree_map(".")
        .build_transport(false)
        .emit_rerun_if_changed(false)
        .compile_fds(descriptors)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_committed_code_matches_the_proto_files() {
        let fresh = tempfile::tempdir().unwrap();
        generate(fresh.path()).unwrap();
        let read = |dir: &Path| std::fs::read_to_string(dir.join("wattrig.v1.rs")).unwrap();
        assert!(read(fresh.path()) == read(&generated_dir()), "run `cargo xtask proto`");
    }
}
