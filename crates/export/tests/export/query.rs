//! SQL over the stream.

use hsaprof_export::Format;
use hsaprof_export::query::{Query, csv_line};
use hsaprof_model::{Context, Record, Recording, Sink};
use rusqlite::Connection;
use rusqlite::types::Value;
use tempfile::TempDir;

use crate::sample::{process, process_with_graph, process_with_stacks, save};

/// The rows as CSV, with a blank between two.
fn ask(processes: &[Recording], sql: &str) -> Result<String, String> {
    let answer = || {
        let mut query = Query::new(sql)?;
        for process in processes {
            let (mut process, needs) = (process.clone(), query.needs());
            process
                .records
                .retain(|record| needs.calls || !matches!(record, Record::Region(_)));
            process.replay(&mut query)?;
        }
        query.index(&Context::default())?;
        let mut text = Vec::new();
        query.run(|row| {
            csv_line(row, &mut text);
            true
        })?;
        Ok(String::from_utf8(text)
            .unwrap()
            .trim_end()
            .replace('\n', " "))
    };
    answer().map_err(|error: hsaprof_model::Error| error.to_string())
}

/// A query stores only what it reads, so each asks for every third column of a view.
#[test]
fn each_column_of_each_view_is_as_in_a_whole_database() {
    let (directory, processes) = (TempDir::new().unwrap(), [process_with_graph(7)]);
    let whole = Connection::open(&save(&processes, Format::Rocpd, directory.path())[0]).unwrap();
    let selects = r#"
        SELECT format('SELECT ifnull(group_concat(r, '' '' ORDER BY r), ''none'')
                       FROM (SELECT json_array(%s) AS r FROM %s)',
                      group_concat(format('"%w"', c.name)), v.name)
        FROM sqlite_schema v, pragma_table_info(v.name) c
        WHERE v.type = 'view' AND v.name NOT LIKE 'rocpd%' GROUP BY v.name, c.cid % 3"#;
    let mut selects = whole.prepare(selects).unwrap();
    let selects = selects
        .query_map([], |row| row.get::<_, String>(0))
        .unwrap();
    let selects: Vec<_> = selects.map(Result::unwrap).collect();
    assert!(selects.len() > 60);
    for sql in selects {
        let Value::Text(expected) = whole.query_row(&sql, [], |row| row.get(0)).unwrap() else {
            panic!("{sql}");
        };
        let mut line = Vec::new();
        csv_line(&[hsaprof_export::query::Value::Text(expected)], &mut line);
        assert_eq!(
            ask(&processes, &sql).unwrap(),
            str::from_utf8(&line).unwrap().trim_end(),
            "{sql}"
        );
    }
}

#[test]
fn a_count_of_kernels_joins_nothing_and_needs_no_calls() {
    let plan = ask(&[], "EXPLAIN QUERY PLAN SELECT count(*) FROM kernels").unwrap();
    assert!(
        plan.ends_with("SCAN rocpd_kernel_dispatch") && !plan.contains("SEARCH"),
        "{plan}"
    );
    let query = Query::new("SELECT name, avg(duration) FROM kernels GROUP BY name").unwrap();
    assert!(!query.needs().calls && !query.needs().scopes);
}

#[test]
fn a_query_sees_columns_that_only_its_joins_name() {
    let processes = [process(7, 1000, &["a", "b"]), process(8, 1000, &["a"])];
    for from in [
        "rocpd_kernel_dispatch JOIN rocpd_pmc_event USING (guid, event_id)",
        "(SELECT guid, event_id FROM rocpd_kernel_dispatch) NATURAL JOIN rocpd_pmc_event",
        "kernels JOIN regions USING (guid, \"STACK_ID\")",
        "(SELECT guid, stack_id FROM kernels) NATURAL JOIN regions",
        "kernels k WHERE EXISTS (SELECT 1 FROM regions r WHERE r.stack_id = k.stack_id)",
    ] {
        assert_eq!(
            ask(&processes, &format!("SELECT count(*) FROM {from}")).unwrap(),
            "3",
            "{from}"
        );
    }
}

#[test]
fn streams_and_graphs_are_null_where_unknown() {
    for (sql, expected) in [
        (
            "name, stream_id, stream, graph_exec_id, graph_node_id FROM kernels",
            "a,,,, b,3,Stream 3,5,1 c,3,Stream 3,5,2",
        ),
        ("stream_id, graph_exec_id FROM memory_copies", "3,"),
        (
            "name, result, stream_id, graph_exec_id FROM regions",
            "hipLaunchKernel,,, hipGraphLaunch,-1,3,5",
        ),
        (
            "graph_exec_id, start, duration, kernel_dispatch_count FROM graph_launches",
            "5,1120,150,2",
        ),
    ] {
        assert_eq!(
            ask(&[process_with_graph(7)], &format!("SELECT {sql}")).unwrap(),
            expected
        );
    }
}

#[test]
fn median_percentile_and_stddev_agree_with_numpy() {
    let over = |values: &str, select: &str| {
        ask(
            &[],
            &format!("WITH t(x) AS (VALUES {values}) SELECT {select} FROM t"),
        )
    };
    let select =
        "median(x), percentile(x, 0), percentile(x, 12.5), percentile(x, 100), round(stddev(x), 6)";
    assert_eq!(
        over("(7), (-3), (NULL), (-0.5), (2)", select).unwrap(),
        "0.75,-3.0,-2.0625,7.0,4.269563"
    );
    assert_eq!(over("(5)", select).unwrap(), "5.0,5.0,5.0,5.0,");
    assert_eq!(over("(NULL)", select).unwrap(), ",,,,");
    assert_eq!(
        over("(5e12 + 1), (5e12 + 2), (5e12 + 3)", "stddev(x)").unwrap(),
        "1.0"
    );
    assert!(
        over("(1)", "percentile(x, 101)")
            .unwrap_err()
            .contains("from 0 to 100")
    );
    assert!(
        over("(1), (2)", "percentile(x, x)")
            .unwrap_err()
            .contains("the same in every row")
    );
    assert!(
        over("('a')", "median(x)")
            .unwrap_err()
            .contains("take numbers")
    );
}

#[test]
fn no_error_shows_our_sql() {
    for sql in [
        "SELECT nope FROM kernels",
        "SELECT * FROM kernels NATURAL JOIN nope",
        "SELECT json('{') FROM top",
        "SELECT ?",
    ] {
        let error = ask(&[process(7, 1000, &["a"])], sql).unwrap_err();
        assert!(
            !error.contains("SELECT") && !error.contains("rocpd_"),
            "{error}"
        );
    }
}

#[test]
fn kernels_have_their_stacks() {
    let sql = "SELECT source_line, source_function, operator, replace(call_stack, char(10), '<'), \
               count(*) FROM kernels GROUP BY 1 LIMIT 1";
    assert_eq!(
        ask(&[process_with_stacks(7)], sql).unwrap(),
        "/home/app/train.py:3,main,aten::add,aten::add<main (/home/app/train.py:3),2"
    );
}
