//! Tests the download of models against a small HTTP server on loopback, which can misbehave.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc::{Receiver, channel};

use super::*;
use crate::Params;
use crate::study::published_models::MODELS;

/// The checksums below are what `md5sum`, `git hash-object` and `sha384sum` print for this text.
const CONTENT: &[u8] = b"The quick brown fox jumps over the lazy dog";
const MD5: Checksum = Checksum::Md5("9e107d9d372bb6826bd81d3542a419d6");
const GIT_BLOB: Checksum = Checksum::GitBlob("ff3bb63948b4b24796d2acd259915f2a9d972638");
const SHA384: Checksum = Checksum::Sha384(
    "ca737f1014a48f4c0b6dd43cb177b0afd9e5169367544c494011e3317dbf9a509cb1e5dc1e85a941bbee3d7f2afbc9b1",
);

#[derive(Clone, Copy)]
enum Server {
    Normal,
    /// Closes the connection after this many bytes of each response.
    HangsUpAfter(usize),
    IgnoresRanges,
}

/// Starts a server. Returns its URL, and the offset that each request asked to start from.
fn serve(content: Vec<u8>, server: Server) -> (String, Receiver<usize>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let (start_sender, starts) = channel();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let start = read_requested_start(&client);
            let _ = start_sender.send(start);
            let _ = client.write_all(&response(&content, start, server));
        }
    });
    (url, starts)
}

fn read_requested_start(client: &TcpStream) -> usize {
    let lines = BufReader::new(client).lines().map(Result::unwrap);
    let headers = lines.take_while(|line| !line.is_empty());
    let ranges = headers.filter_map(|line| line.strip_prefix("range: bytes=").map(String::from));
    ranges.last().map_or(0, |range| range.trim_end_matches('-').parse().unwrap())
}

fn response(content: &[u8], start: usize, server: Server) -> Vec<u8> {
    let total = content.len();
    let (status, mut body) = if start == 0 || matches!(server, Server::IgnoresRanges) {
        ("200 OK".into(), content)
    } else if start >= total {
        ("416 No".into(), &[][..])
    } else {
        let range = format!("bytes {start}-{}/{total}", total - 1);
        (format!("206 Part\r\nContent-Range: {range}"), &content[start..])
    };
    let length = body.len();
    let head =
        format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n");
    if let Server::HangsUpAfter(bytes) = server {
        body = &body[..bytes.min(length)];
    }
    [head.as_bytes(), body].concat()
}

/// Installs from a server that has `content`. Returns the outcome, and where each request started.
fn install(
    download: &Download,
    folder: &Path,
    content: &[u8],
    server: Server,
) -> (Result<(), Fault>, Vec<usize>) {
    let (mirror, starts) = serve(content.into(), server);
    (download.install(folder, Some(&mirror), &Progress::default()), starts.try_iter().collect())
}

#[test]
fn a_download_resumes_from_the_partial_file_and_ends_complete() {
    // (the case, the checksum, the partial file, the server, where each request starts)
    let cases: [(_, _, &[u8], _, &[usize]); 6] = [
        ("at once", MD5, b"", Server::Normal, &[0]),
        ("in pieces", GIT_BLOB, b"", Server::HangsUpAfter(20), &[0, 20, 40]),
        ("begun before", SHA384, b"The quick", Server::Normal, &[9]),
        ("finished before", MD5, CONTENT, Server::Normal, &[43]),
        ("begun wrongly", MD5, b"The slow ", Server::Normal, &[9, 0]),
        ("from a plain server", MD5, b"The quick", Server::IgnoresRanges, &[9]),
    ];
    for (case, checksum, partial, server, want) in cases {
        let folder = tempfile::tempdir().unwrap();
        let download = Download::of("https://x/fox.onnx?a=1", checksum);
        let installed = folder.path().join("fox.onnx");
        fs::write(folder.path().join("fox.onnx.partial"), partial).unwrap();
        let outcome = install(&download, folder.path(), CONTENT, server);
        assert_eq!(outcome, (Ok(()), want.into()), "{case}");
        assert_eq!(install(&download, folder.path(), CONTENT, server), (Ok(()), vec![]), "{case}");
        fs::write(&installed, "damaged").unwrap();
        install(&download, folder.path(), CONTENT, server).0.unwrap();
        assert_eq!(fs::read(installed).unwrap(), CONTENT, "{case}");
    }
}

#[test]
fn a_file_that_differs_from_the_published_one_is_not_installed() {
    let cases = [
        (MD5, Server::Normal, "9e107d9d372bb6826bd81d3542a419d6 is published"),
        (GIT_BLOB, Server::Normal, "its git blob id is"),
        (SHA384, Server::Normal, "its SHA-384 is"),
        (Checksum::Unpublished, Server::Normal, "not a complete model"),
        (MD5, Server::HangsUpAfter(0), "cannot download"),
    ];
    for (checksum, server, want) in cases {
        let folder = tempfile::tempdir().unwrap();
        let download = Download::of("https://x/fox.onnx", checksum);
        let (outcome, _) = install(&download, folder.path(), b"<html>Sign in</html>", server);
        let fault = outcome.unwrap_err();
        assert!(fault.message.contains(want), "{fault}");
        assert!(!folder.path().join("fox.onnx").exists());
    }
}

#[test]
fn a_graph_is_extracted_from_its_archive_and_gets_a_manifest() {
    let compressor = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    let mut archive = tar::Builder::new(compressor);
    let members = [("ssd/checkpoint", &b"no"[..]), ("ssd/frozen_inference_graph.pb", CONTENT)];
    for (name, content) in members {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        archive.append_data(&mut header, name, content).unwrap();
    }
    let archive = archive.into_inner().unwrap().finish().unwrap();
    let md5 = hex::encode(<md5::Md5 as sha2::Digest>::digest(&archive));
    let published = &PublishedModel::named("ssd-mobilenet-v1-tf".as_ref()).unwrap().downloads[0];
    let folder = tempfile::tempdir().unwrap();
    let download = Download { checksum: Checksum::Md5(md5.leak()), ..*published };
    install(&download, folder.path(), &archive, Server::Normal).0.unwrap();
    let model = wattrig_model::Model::read(&download.path_to_open(folder.path())).unwrap();
    assert_eq!((model.weights.as_deref(), model.interface.outputs.len()), (Some(CONTENT), 4));
}

#[test]
fn every_models_keys_and_manifest_are_valid() {
    for model in &MODELS {
        let defaults =
            Vec::from_iter(model.defaults.iter().map(|&(key, value)| (key.into(), value.into())));
        assert_eq!(Params::default().apply_model_defaults(&defaults), Ok(()), "{}", model.name);
        for tensors in model.downloads.iter().filter_map(|download| download.tensors_toml) {
            wattrig_model::Manifest::parse(model.name.as_ref(), tensors.as_bytes()).unwrap();
        }
    }
}
