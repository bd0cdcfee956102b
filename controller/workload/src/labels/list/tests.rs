//! Checks that lists of images are parsed correctly, however they were written.

use super::*;

/// Returns each file with its class. `names` is the text of a file of class names.
fn read_text(text: &str, names: Option<&str>) -> Result<Vec<(String, i64)>, Fault> {
    let names = names.map(|text| ClassNames::parse(Path::new("names.txt"), text)).transpose()?;
    let list = parse(Path::new("/nowhere"), Path::new("val_map.txt"), text, names.as_ref())?;
    Ok(list.images.iter().map(|image| (image.file.clone(), image.class().unwrap())).collect())
}

#[test]
fn the_file_reads_the_same_however_it_was_saved() {
    let texts = [
        "a.jpg 3\nmy cat.png 281",
        "a.jpg 3\r\nmy cat.png 281\r\n\r\n",
        "a.jpg 3\rmy cat.png 281\r",
        "\n  a.jpg\t3 \n\nmy cat.png   281\n",
        "a.jpg,3\nmy cat.png,281\n,\n",
        "a.jpg, 3\nmy cat.png , 281",
        "sep=;\nBild;Klasse\na.jpg;3;\nmy cat.png;281.0;",
        "\"file\",\"label\"\r\n\"a.jpg\",\"3\"\r\n\"my cat.png\",\"281\"",
        "# by hand\nfile label\n\"a.jpg\" 3\n\"my cat.png\" 281",
        "File Name\tClass ID\na.jpg\t3\nmy cat.png\t281",
        "label,image\n3,a.jpg\n281,my cat.png",
        ",filename,note,label\n0,a.jpg,batch 7,3\n1,my cat.png,\"x, y\",281",
        "\tfile\tlabel\n0\ta.jpg\t3\n1\tmy cat.png\t281",
    ];
    for text in texts {
        let want = [("a.jpg".to_owned(), 3), ("my cat.png".into(), 281)];
        assert_eq!(read_text(text, None).expect(text), want, "{text:?}");
    }
    let texts =
        ["label file\n3 a.jpg", "file  label source\na.jpg 3 7", "File Name Class ID\na.jpg 3"];
    for text in texts {
        assert_eq!(read_text(text, None).expect(text), [("a.jpg".into(), 3)], "{text:?}");
    }
    assert_eq!(read_text("file,label\na;b.jpg,3", None).unwrap(), [("a;b.jpg".into(), 3)]);
    for text in ["a, b.jpg 3", "\"a, b.jpg\",3", "a, b.jpg\t3"] {
        assert_eq!(read_text(text, None).expect(text), [("a, b.jpg".into(), 3)], "{text:?}");
    }
}

#[test]
fn a_label_may_be_a_name() {
    let names = "n01 tench, Tinca tinca\ngreat white shark\ngreat grey owl\n7\n\n";
    let read = read_text("a,n01\nb.jpg,great white shark\nc.jpg 7\nd.jpg 2", Some(names)).unwrap();
    assert!(read.into_iter().map(|(_, label)| label).eq([0, 1, 3, 2]));
    for (text, names, want) in [
        ("a.jpg great", names, "val_map.txt:1: `great` is on lines 2 and 3 of names.txt"),
        ("a.jpg 1\nb.jpg cat", names, "val_map.txt:2: `cat` is not a class of names.txt"),
        ("a.jpg 1", "cat\n\ndog", "names.txt:2: the line is blank"),
    ] {
        assert_eq!(read_text(text, Some(names)).unwrap_err().message, want);
    }
}

#[test]
fn the_error_for_a_bad_line_has_its_line_number() {
    let cases = [
        ("a.jpg 1\r\nb.jpg cat", "val_map.txt:2: cannot read the line `b.jpg cat`"),
        ("a.jpg cat\nb.jpg 1", "val_map.txt:1: cannot read"),
        ("a.jpg\nb.jpg 1", "val_map.txt:1: cannot read"),
        ("file,label\nfile,label\nb.jpg,1", "val_map.txt:2: cannot read"),
        ("file,label\na.jpg,1,2", "val_map.txt:2: cannot read"),
        ("a.jpg,1,2", "val_map.txt:1: cannot read"),
        ("a.jpg\t1\t2", "val_map.txt:1: cannot read"),
        ("a.jpg,", "val_map.txt:1: cannot read"),
        ("a.jpg -1", "val_map.txt:1: cannot read"),
        ("a.jpg 1.5", "val_map.txt:1: cannot read"),
        ("id,kind,set\na.jpg,1,2", "val_map.txt:1: cannot tell the file and the label"),
        ("a.jpg 1\n\n./a.jpg 2", "val_map.txt:3: ./a.jpg is on line 1 too"),
        ("file,label\n", "lists no images"),
    ];
    for (text, want) in cases {
        let fault = read_text(text, None).expect_err(text);
        assert!(fault.message.contains(want), "{text:?}: {fault}");
    }
}
