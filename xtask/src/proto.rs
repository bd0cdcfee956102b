//! Generates the Rust code for gRPC from the `.proto` files.
//! That code is committed, so that building wattrig needs no protobuf compiler.

use std::path::{Path, PathBuf};

use prost::Message;

use crate::cargo::{Outcome, repository_root};

const FILES: [&str; 3] =
    ["wattrig/v1/host.proto", "wattrig/v1/device.proto", "wattrig/v1/power.proto"];

pub fn generated_dir() -> PathBuf {
    repository_root().join("proto/src/generated")
}

pub fn generate(into: &Path) -> Outcome {
    let descriptors = protox::compile(FILES, [repository_root().join("proto")])?;
    // gRPC's reflection service gives `wattrig.v1.bin` to clients.
    std::fs::write(into.join("wattrig.v1.bin"), descriptors.encode_to_vec())?;
    tonic_prost_build::configure()
        .out_dir(into)
        .bytes(".") // The protobuf name "." selects every field of every message.
        .btree_map(".")
        // This codec, in wattrig-proto, refuses a received message that has too many fields.
        .codec_path("crate::codec::Codec")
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
        for name in ["wattrig.v1.rs", "wattrig.v1.bin"] {
            let read = |dir: &Path| std::fs::read(dir.join(name)).unwrap();
            assert!(read(fresh.path()) == read(&generated_dir()), "run `cargo xtask proto`");
        }
    }
}
