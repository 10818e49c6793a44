//! A job that is stopped and resumed gives what an undisturbed one does.

use stream_dsl::prelude::*;

use crate::support::*;

#[test]
fn a_left_join_with_timers_is_right_before_and_after_its_shorter_input_ends() {
    const ORDERS: i64 = 150_000;
    const LAST_PAID: i64 = 40_000;
    let runs = in_several_runs(10_000, |share| {
        stream! {
            let payments = source(elements((0..=LAST_PAID).step_by(2))).uid("payments")
                |> watermarks(|order| time_of(order) + 3s, bounded(0s)).uid("paid at");
            source(elements(0..ORDERS)).uid("orders")
                |> inspect(share.count())
                |> watermarks(time_of, bounded(0s)).uid("ordered at")
                |> key_by(|order| *order)
                |> connect(payments |> key_by(|order| *order))
                |> process_with_timers(
                    |event, is_paid: &mut Option<bool>, ctx| match event {
                        Either::Left(_) => ctx.set_timer(ctx.timestamp() + 5s),
                        Either::Right(_) => *is_paid = Some(true),
                    },
                    |_, is_paid, ctx| ctx.emit((*ctx.key(), is_paid.take().is_some())),
                ).uid("join")
        }
    });
    let before_last_stop = runs[..runs.len() - 1].concat();
    assert!(before_last_stop.iter().any(|row| row.0 > LAST_PAID), "no stop came after the payments had ended");
    let expected = Vec::from_iter((0..ORDERS).map(|order| (order, order <= LAST_PAID && order % 2 == 0)));
    assert!(sorted(runs.concat()) == expected);
}

#[test]
fn a_renamed_source_keeps_the_watermark_of_its_silent_file() {
    for (before, after) in [(1, 1), (2, 4), (4, 1)] {
        let (folder, read) = (Folder::new(), Gauge::default());
        folder.file("in/silent", [1, 100]);
        let busy = folder.file("in/busy", [2]);
        let counts = |name: &str| {
            let seconds = source(json_lines(folder.path("in")).follow()).name(name).uid("seconds");
            by_minute(in_order(seconds).uid("time").inspect(read.change(1)))
        };
        let job = Live::start(folder.job(before), counts("old name"));
        wait_until(|| read.now() == 3);
        assert_eq!(job.stop().0, []);

        let job = Live::start(folder.job(after), counts("new name"));
        append(&busy, [70]);
        assert_eq!(job.next(1), [(0, 2)]);
        job.stop();
    }
}

#[test]
fn a_stop_processes_all_that_a_channel_has_accepted() {
    for parallelism in PARALLELISMS {
        let (sender, numbers) = channel_source::<i64>();
        let job = Live::start(at(parallelism), source(numbers).key_by(|n| *n).map(|n| n));
        let _still_open = within_deadline(move || {
            (0..10_000).for_each(|n| sender.send(n).unwrap());
            sender
        });
        assert!(job.stop().0 == Vec::from_iter(0..10_000));
    }
}
