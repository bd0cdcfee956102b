//! Tests translation: BLEU scores against sacreBLEU, and the errors for unusable text data.

use super::{SCORED, light_lab, manifest, oracle};
use crate::bad_input::assert_refused;
use crate::support::{Bench, metric};

#[test]
fn sentences_of_any_length_get_sacrebleus_score_alone_and_in_batches() {
    let bench = Bench::untimed();
    let _agent = light_lab(&bench, &["Phrasebook"]);
    bench.write(
        "book.toml",
        "file = 'book.json'\n".to_owned() + &manifest(&["en text"], &["de text"]),
    );
    oracle(&bench, "sentences 600");
    // Each subset has two sentences. It often has no matching n-gram of some length, so the subsets
    // also test BLEU's smoothing.
    let run = format!("bench book.toml --lab lab.toml --data text {SCORED} --set subsets=300");
    let batches =
        "--scenario Offline --set batch=7 --set performance_samples=100 --set delivery=inline";
    for (out, flags) in [("alone", ""), ("batches", batches)] {
        bench.run(&format!("{run} {flags} -o {out}")).expect(0).says(&["BLEU", "n = 600"]);
        let cell = bench.cell(out);
        let parts = [&cell].into_iter().chain(cell["per_subset"].as_array().unwrap());
        // The 301 scores are one for all sentences, and one for each subset.
        let ours: Vec<f64> = parts.map(|part| metric(part, "bleu")).collect();
        let theirs = oracle(&bench, &format!("bleu text/reference.txt {out}/runs/0-0/accuracy"));
        let theirs: Vec<f64> = serde_json::from_value(theirs).unwrap();
        assert!(
            ours.len() == 301 && theirs.len() == 301 && (0.1..0.9).contains(&ours[0]),
            "{}",
            ours[0]
        );
        for (part, (ours, theirs)) in ours.iter().zip(theirs).enumerate() {
            assert!((ours - theirs).abs() < 1e-12, "part {part}: {ours}, and sacreBLEU {theirs}");
        }
    }
    assert_eq!(metric(&bench.cell("alone"), "bleu"), metric(&bench.cell("batches"), "bleu"));
    assert_eq!(bench.json("alone/dataset/book_Phrasebook.json")["input"]["type"], "tensor");
    bench.run("compare alone batches --fail-if bleu<-50%").expect(0).says(&["bleu"]);
}

#[test]
fn missing_misaligned_or_unusable_text_data_is_refused() {
    let bench = Bench::untimed();
    let _agent = light_lab(&bench, &["Shout"]);
    bench.write("shout.toml", manifest(&["en text"], &["de text"]));
    bench.write("text/source.txt", "one\ntwo\nthree\n");
    let run = "bench shout.toml --lab lab.toml --data text --mode both";
    assert_refused(
        &bench,
        &[
            (run, ["reference.txt: No such file", "its translation"]),
            ("bench shout.toml --lab lab.toml", ["`en` (text) has no fixed size", "source.txt"]),
            ("bench builtin:null --data text", ["holds text", "a `command` device"]),
        ],
    );
    for (references, phrase) in [
        (&b"eins\nzwei\n"[..], "has 3 lines, and text/reference.txt has 2"),
        (b"eins\n\nzwei\n", "line 2 is blank in only one"),
        (b"eins\nzwei\ndr\xe4i\n", "reference.txt:3: this is not UTF-8"),
    ] {
        bench.write("text/reference.txt", references);
        assert_refused(&bench, &[(run, [phrase, "reference.txt"])]);
    }
}
