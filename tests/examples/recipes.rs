//! The programs of `docs/recipes.md`. Those that need a server are in `tests/{kafka,postgres,webhooks}/recipe.rs`.

use std::fs;

use crate::example::{Running, recipe, same_at_1_and_4, sorted};

#[test]
fn the_page_shows_each_recipe_whole_and_in_under_30_lines() {
    let page = fs::read_to_string("docs/recipes.md").unwrap();
    let blocks = page.split("```rust,no_run\n").skip(1).map(|rest| rest.split_once("```").unwrap().0.to_owned());
    let paths = fs::read_dir("examples/recipes").unwrap().map(|entry| entry.unwrap().path());
    let programs = sorted(paths.filter(|path| !path.ends_with("main.rs")).flat_map(fs::read_to_string).collect());
    assert_eq!(sorted(blocks.collect()), programs);
    for program in programs {
        assert!(program.lines().count() < 30, "this is too long:\n{program}");
    }
}

/// Runs a recipe on files, and gives the lines that it writes to `output`.
fn written(name: &str, parallelism: usize, files: &[(&str, &str)], output: &str) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        fs::write(folder.path().join(name), text).unwrap();
    }
    Running::start(&mut recipe(name, folder.path(), parallelism)).finish();
    fs::read_to_string(folder.path().join(output)).unwrap().lines().map(str::to_owned).collect()
}

/// The same with the rows sorted, which puts a header after rows that start with a digit.
fn sorted_lines(name: &str, files: &[(&str, &str)], output: &str) -> Vec<String> {
    same_at_1_and_4(|parallelism| sorted(written(name, parallelism, files, output)))
}

#[test]
fn duplicates_are_dropped_for_an_hour_after_the_earliest() {
    let payments = "time,id,cents\n\
        2025-03-01T12:00:30Z,a,2\n\
        2025-03-01T12:00:00Z,a,1\n\
        2025-03-01T12:10:00Z,b,3\n\
        2025-03-01T12:59:59Z,a,4\n\
        2025-03-01T13:00:00Z,a,5\n\
        2025-03-01T13:05:00Z,b,6\n";
    assert_eq!(
        sorted_lines("duplicates", &[("payments.csv", payments)], "unique.csv"),
        [
            "2025-03-01T12:00:00.000Z,a,1",
            "2025-03-01T12:10:00.000Z,b,3",
            "2025-03-01T13:00:00.000Z,a,5",
            "time,id,cents"
        ]
    );
}

#[test]
fn requests_get_the_team_of_their_address_or_none() {
    let request = |(host, path)| format!("{{\"ip\":\"10.0.0.{host}\",\"path\":\"{path}\"}}\n");
    let requests = [(1, "/cart"), (9, "/"), (2, "/pay"), (1, "/help")].map(request).concat();
    let files = [("requests.jsonl", &*requests), ("owners.csv", "ip,team\n10.0.0.1,web\n10.0.0.2,billing\n")];
    assert_eq!(
        sorted_lines("enrich", &files, "enriched.csv"),
        ["10.0.0.1,/cart,web", "10.0.0.1,/help,web", "10.0.0.2,/pay,billing", "10.0.0.9,/,", "ip,path,team"]
    );
}

#[test]
fn each_minutes_ten_most_viewed_pages_come_highest_first() {
    // In the first minute page N has N views, and in the second 16 - N.
    let views = |minute, count: fn(usize) -> usize| {
        String::from_iter((1..=15).map(|page| format!("2025-03-01T12:0{minute}:30Z,/{page}\n").repeat(count(page))))
    };
    let file = format!("time,page\n{}{}", views(0, |page| page), views(1, |page| 16 - page));
    let row = |minute: u8, page: u8, count: u8| {
        format!("/{page},2025-03-01T12:0{minute}:00.000Z,2025-03-01T12:0{}:00.000Z,on_time,{count}", minute + 1)
    };
    let mut expected = vec!["key,start,end,firing,value".to_owned()];
    expected.extend((6..=15).rev().map(|page| row(0, page, page)));
    expected.extend((1..=10).map(|page| row(1, page, 16 - page)));
    let lines = same_at_1_and_4(|parallelism| written("top_ten", parallelism, &[("views.csv", &file)], "top.csv"));
    assert_eq!(lines, expected);
}

#[test]
fn orders_with_no_payment_within_15_minutes_are_unpaid() {
    let orders = "time,id,customer\n\
        2025-03-01T12:00:00Z,1,pays twice\n\
        2025-03-01T12:01:00Z,2,never pays\n\
        2025-03-01T12:02:00Z,3,just in time\n\
        2025-03-01T12:03:00Z,4,too late\n";
    let payments = "time,order\n\
        2025-03-01T12:01:00Z,1\n\
        2025-03-01T12:02:00Z,1\n\
        2025-03-01T12:17:00Z,3\n\
        2025-03-01T12:18:01Z,4\n";
    assert_eq!(
        sorted_lines("unpaid", &[("orders.csv", orders), ("payments.csv", payments)], "unpaid.csv"),
        ["2025-03-01T12:01:00.000Z,2,never pays", "2025-03-01T12:03:00.000Z,4,too late", "time,id,customer"]
    );
}
