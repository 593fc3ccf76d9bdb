//! Users' text in the outputs of a comparison.

use super::*;

#[test]
fn names_stay_text_in_every_output() {
    let name = "a|b\\|`c` <img src=x>\n# [d](http://e) @f *g* ]]>\x1b[2J\u{202e}\u{ffff}&amp;";
    let long: Vec<_> = (0..200)
        .map(|n| format!("{n}{}", "<_".repeat(400)))
        .collect();
    let mut desk = Desk::new();
    for (side, factor) in [("base", 1.0), ("new", 2.0)] {
        let names = [name].into_iter().chain(long.iter().map(String::as_str));
        let vgprs = factor as u32;
        let kernels = names.map(|own| Calls {
            vgprs,
            ..calls(own, if own == name { 1e6 } else { 1e5 })
        });
        desk.add(side, &[factor], &kernels.collect::<Vec<_>>());
    }
    assert_eq!(desk.json("")["kernels"][0]["name"], name);
    let (status, text, _) = desk.run(&format!(
        "{BOTH} --min-share 0 --markdown d.md --junit d.xml"
    ));
    let shown = r"a|b\|`c` <img src=x>\n# [d](http://e) @f *g* ]]>\u{1b}[2J\u{202e}\u{ffff}&amp;";
    assert!(status == 1 && text.contains(shown), "{text}");

    let markdown = fs::read_to_string(desk.directory.path().join("d.md")).unwrap();
    assert_eq!(
        markdown,
        desk.run(&format!("{BOTH} --min-share 0 --markdown")).1
    );
    assert!(!markdown.contains("<img") && !markdown.contains('\x1b'));
    assert!(markdown.len() < 65_536 && markdown.contains(" more: "));
    let row = markdown
        .lines()
        .find(|line| line.starts_with('|') && line.contains("img"))
        .unwrap();
    let (_, cell) = row
        .strip_suffix("</code> |")
        .unwrap()
        .split_once("<code>")
        .unwrap();
    let cell = cell.replace(":<!---->/", ": /");
    assert!(
        !cell.contains(['|', '\\', '`', '<', '[', '@', '*']) && !cell.contains("://"),
        "{cell}"
    );

    let Some(python) = tool("python3") else {
        return;
    };
    let script = "import sys, xml.etree.ElementTree as E; r = E.parse(sys.argv[1]); \
                  print(len(r.findall('.//failure')), r.find('.//testcase').get('name'), end='')";
    let mut command = Command::new(python);
    let output = command
        .args(["-c", script])
        .arg(desk.directory.path().join("d.xml"))
        .output()
        .unwrap();
    assert_eq!(
        String::from_utf8_lossy(&output.stdout),
        format!("202 {shown}")
    );
}
