use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::mpsc::{Receiver, channel};

use super::*;
use crate::Params;
use crate::study::published_models::MODELS;

/// Its checksums are those that `md5sum`, `git hash-object` and `sha384sum` print.
const CONTENT: &[u8] = b"The quick brown fox jumps over the lazy dog";
const MD5: Checksum = Checksum::Md5("9e107d9d372bb6826bd81d3542a419d6");
const GIT_BLOB: Checksum = Checksum::GitBlob("ff3bb63948b4b24796d2acd259915f2a9d972638");
const SHA384: Checksum = Checksum::Sha384(
    "ca737f1014a48f4c0b6dd43cb177b0afd9e5169367544c494011e3317dbf9a509cb1e5dc1e85a941bbee3d7f2afbc9b1",
);

#[derive(Clone, Copy)]
enum Conduct {
    Sound,
    /// After so many bytes of each answer.
    HangsUp(usize),
    IgnoresRanges,
}

/// Returns its address, and where each request asked it to start.
fn serve(content: Vec<u8>, conduct: Conduct) -> (String, Receiver<usize>) {
    let (listener, (asked, starts)) = (TcpListener::bind("127.0.0.1:0").unwrap(), channel());
    let address = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let head = BufReader::new(&client)
                .lines()
                .map(Result::unwrap)
                .take_while(|line| !line.is_empty());
            let range = |line: String| {
                line.strip_prefix("range: bytes=")?.trim_end_matches('-').parse().ok()
            };
            let (start, all) = (head.filter_map(range).last().unwrap_or(0), content.len());
            let _ = asked.send(start);
            let (status, body) = match conduct {
                _ if start == 0 => ("200 OK".into(), &content[..]),
                Conduct::IgnoresRanges => ("200 OK".into(), &content[..]),
                _ if start >= all => ("416 No".into(), &[][..]),
                _ => (
                    format!("206 Part\r\nContent-Range: bytes {start}-{}/{all}", all - 1),
                    &content[start..],
                ),
            };
            let sent = if let Conduct::HangsUp(after) = conduct {
                after.min(body.len())
            } else {
                body.len()
            };
            let head = format!(
                "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n",
                body.len()
            );
            let _ = client.write_all(&[head.as_bytes(), &body[..sent]].concat());
        }
    });
    (address, starts)
}

fn install(
    download: &Download,
    folder: &Path,
    content: &[u8],
    conduct: Conduct,
) -> (Result<(), Fault>, Vec<usize>) {
    let (mirror, starts) = serve(content.into(), conduct);
    (download.install(folder, Some(&mirror), &Progress::default()), starts.try_iter().collect())
}

#[test]
fn a_download_goes_on_from_what_is_there_and_ends_whole() {
    let cases: [(_, _, &[u8], _, &[usize]); 6] = [
        ("at once", MD5, b"", Conduct::Sound, &[0]),
        ("in pieces", GIT_BLOB, b"", Conduct::HangsUp(20), &[0, 20, 40]),
        ("begun before", SHA384, b"The quick", Conduct::Sound, &[9]),
        ("finished before", MD5, CONTENT, Conduct::Sound, &[43]),
        ("begun wrongly", MD5, b"The slow ", Conduct::Sound, &[9, 0]),
        ("from a plain server", MD5, b"The quick", Conduct::IgnoresRanges, &[9]),
    ];
    for (case, checksum, begun, conduct, want) in cases {
        let (folder, download) =
            (tempfile::tempdir().unwrap(), Download::of("https://x/fox.onnx?a=1", checksum));
        let kept = folder.path().join("fox.onnx");
        fs::write(folder.path().join("fox.onnx.partial"), begun).unwrap();
        assert_eq!(
            install(&download, folder.path(), CONTENT, conduct),
            (Ok(()), want.into()),
            "{case}"
        );
        assert_eq!(install(&download, folder.path(), CONTENT, conduct), (Ok(()), vec![]), "{case}");
        fs::write(&kept, "damaged").unwrap();
        install(&download, folder.path(), CONTENT, conduct).0.unwrap();
        assert_eq!(fs::read(kept).unwrap(), CONTENT, "{case}");
    }
}

#[test]
fn what_is_not_the_published_file_is_not_installed() {
    let cases = [
        (MD5, Conduct::Sound, "9e107d9d372bb6826bd81d3542a419d6 is published"),
        (GIT_BLOB, Conduct::Sound, "its git blob id is"),
        (SHA384, Conduct::Sound, "its SHA-384 is"),
        (Checksum::Unpublished, Conduct::Sound, "no whole model"),
        (MD5, Conduct::HangsUp(0), "cannot download"),
    ];
    for (checksum, conduct, want) in cases {
        let (folder, download) =
            (tempfile::tempdir().unwrap(), Download::of("https://x/fox.onnx", checksum));
        let fault =
            install(&download, folder.path(), b"<html>Sign in</html>", conduct).0.unwrap_err();
        assert!(fault.message.contains(want), "{fault}");
        assert!(!folder.path().join("fox.onnx").exists());
    }
}

#[test]
fn a_graph_is_taken_from_its_archive_and_gets_its_manifest() {
    let mut archive =
        tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), Default::default()));
    for (name, content) in
        [("ssd/checkpoint", &b"no"[..]), ("ssd/frozen_inference_graph.pb", CONTENT)]
    {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        archive.append_data(&mut header, name, content).unwrap();
    }
    let archive = archive.into_inner().unwrap().finish().unwrap();
    let md5 = hex::encode(<md5::Md5 as sha2::Digest>::digest(&archive));
    let published = &PublishedModel::meant_by("ssd-mobilenet-v1-tf".as_ref()).unwrap().downloads[0];
    let (folder, download) = (
        tempfile::tempdir().unwrap(),
        Download { checksum: Checksum::Md5(md5.leak()), ..*published },
    );
    install(&download, folder.path(), &archive, Conduct::Sound).0.unwrap();
    let model = wattrig_model::Model::read(&download.to_run(folder.path())).unwrap();
    assert_eq!((model.weights.as_deref(), model.interface.outputs.len()), (Some(CONTENT), 4));
}

#[test]
fn every_models_keys_and_manifest_are_sound() {
    for model in &MODELS {
        let defaults =
            Vec::from_iter(model.defaults.iter().map(|&(key, value)| (key.into(), value.into())));
        assert_eq!(Params::default().default_to(&defaults), Ok(()), "{}", model.name);
        for tensors in model.downloads.iter().filter_map(|download| download.tensors) {
            assert!(
                wattrig_model::Manifest::parse(model.name.as_ref(), tensors.as_bytes()).is_ok()
            );
        }
    }
}
