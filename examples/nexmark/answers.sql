-- Nexmark's queries for DuckDB. Each writes the rows that the example should give, as the column `row`.
-- A time is a number of milliseconds.

CREATE TABLE event AS FROM read_json('events.jsonl', sample_size = -1);
CREATE TABLE person AS SELECT unnest(Person) FROM event WHERE Person IS NOT NULL;
CREATE TABLE auction AS SELECT unnest(Auction) FROM event WHERE Auction IS NOT NULL;
CREATE TABLE bid AS SELECT unnest(Bid) FROM event WHERE Bid IS NOT NULL;

CREATE MACRO window_start(time) AS time // 10000 * 10000;
CREATE MACRO euros(price) AS (0.908 * price)::DOUBLE;
CREATE MACRO day_of(time) AS strftime(epoch_ms(time), '%Y-%m-%dT00:00:00.000Z');
CREATE MACRO by_price(value, price) AS [
    count(DISTINCT value),
    count(DISTINCT value) FILTER (price < 10000),
    count(DISTINCT value) FILTER (price >= 10000 AND price < 1000000),
    count(DISTINCT value) FILTER (price >= 1000000)
];
CREATE MACRO bidding(bid, bidder, auction, price) AS
    {bids: by_price(bid, price), bidders: by_price(bidder, price), auctions: by_price(auction, price)};

CREATE VIEW short_bid AS SELECT auction, bidder, price, date_time AS time, extra FROM bid;
CREATE VIEW sale AS
    SELECT a, b FROM auction a JOIN bid b ON b.auction = a.id AND b.date_time BETWEEN a.date_time AND a.expires
    QUALIFY row_number() OVER (PARTITION BY a.id ORDER BY b.price DESC, b.date_time) = 1;

COPY (SELECT b AS row FROM short_bid b) TO '0.jsonl';

COPY (SELECT json_array(auction, bidder, euros(price), date_time, extra) AS row FROM bid) TO '1.jsonl';

COPY (SELECT {auction: auction, price: price} AS row FROM bid WHERE auction % 123 = 0) TO '2.jsonl';

-- This generator writes states in lower case.
COPY (
    SELECT {seller: {name: name, city: city, state: state}, auction: a.id} AS row
    FROM auction a JOIN person p ON seller = p.id
    WHERE category = 10 AND upper(state) IN ('OR', 'ID', 'CA')
) TO '3.jsonl';

COPY (SELECT [a.category, (sum(b.price) // count(*))::BIGINT] AS row FROM sale GROUP BY a.category) TO '4.jsonl';

COPY (
    SELECT {window_end: window_end, bids: bids, auction: auction} AS row
    FROM (
        SELECT auction, (date_time // 2000 + slides) * 2000 AS window_end, count(*) AS bids
        FROM bid, generate_series(1, 5) AS later(slides) GROUP BY ALL
    )
    QUALIFY bids = max(bids) OVER (PARTITION BY window_end)
) TO '5.jsonl';

COPY (
    SELECT {seller: a.seller, mean: floor(avg(b.price) OVER recent)::BIGINT} AS row FROM sale
    WINDOW recent AS (PARTITION BY a.seller ORDER BY b.date_time, a.id ROWS 10 PRECEDING)
) TO '6.jsonl';

COPY (
    SELECT b AS row
    FROM short_bid b JOIN (SELECT window_start(date_time) AS opens, max(price) AS highest FROM bid GROUP BY ALL)
    ON price = highest AND time BETWEEN opens AND opens + 10000
) TO '7.jsonl';

COPY (
    SELECT json_array(id, name, window_start(p.date_time)) AS row
    FROM person p SEMI JOIN auction a ON seller = p.id AND window_start(a.date_time) = window_start(p.date_time)
) TO '8.jsonl';

COPY (SELECT {bid: b, auction: a} AS row FROM sale) TO '9.jsonl';

COPY (
    SELECT {
        folder: strftime(epoch_ms(date_time), 'date=%Y-%m-%d/hour=%H/minute=%M/'),
        line: concat_ws(',', auction, bidder, price, date_time, extra)
    } AS row FROM bid
) TO '10.jsonl';

COPY (
    WITH paused AS (
        SELECT bidder, date_time, date_time - lag(date_time) OVER (PARTITION BY bidder ORDER BY date_time) AS pause
        FROM bid
    ), numbered AS (
        SELECT *, count(*) FILTER (pause > 10000) OVER (PARTITION BY bidder ORDER BY date_time) AS session FROM paused
    )
    SELECT {bidder: bidder, start: min(date_time), "end": max(date_time) + 10000, bids: count(*)} AS row
    FROM numbered GROUP BY bidder, session
) TO '11.jsonl';

COPY (SELECT [bidder, count(*)] AS row FROM bid GROUP BY bidder) TO '12.jsonl';

COPY (
    SELECT {bid: {auction: auction, bidder: bidder, price: price, time: date_time}, value: key::TEXT} AS row
    FROM bid JOIN range(10000) AS side(key) ON auction % 10000 = key
) TO '13.jsonl';

COPY (
    SELECT {
        auction: auction, bidder: bidder, euros: euros(price), time: date_time, extra: extra,
        time_of_day: CASE
            WHEN hour(epoch_ms(date_time)) BETWEEN 8 AND 18 THEN 'dayTime'
            WHEN hour(epoch_ms(date_time)) NOT BETWEEN 7 AND 19 THEN 'nightTime'
            ELSE 'otherTime'
        END,
        c_count: len(regexp_extract_all(extra, 'c'))
    } AS row FROM bid WHERE euros(price) > 1000000 AND euros(price) < 50000000
) TO '14.jsonl';

COPY (
    SELECT {day: day_of(date_time), counts: bidding(rowid, bidder, auction, price)} AS row
    FROM bid GROUP BY day_of(date_time)
) TO '15.jsonl';

COPY (
    SELECT {
        channel: channel, day: day_of(date_time), counts: bidding(rowid, bidder, auction, price),
        minute: max(strftime(epoch_ms(date_time), '%Y-%m-%dT%H:%M:00.000Z'))
    } AS row FROM bid GROUP BY channel, day_of(date_time)
) TO '16.jsonl';

COPY (
    SELECT {
        auction: auction, day: day_of(date_time), bids: by_price(rowid, price),
        least: min(price), greatest: max(price), mean: floor(avg(price))::BIGINT, sum: sum(price)::BIGINT
    } AS row FROM bid GROUP BY auction, day_of(date_time)
) TO '17.jsonl';

COPY (SELECT arg_max(b, date_time) AS row FROM bid b GROUP BY bidder, auction) TO '18.jsonl';

COPY (SELECT json_array(auction, list(b ORDER BY price DESC)[:10]) AS row FROM bid b GROUP BY auction) TO '19.jsonl';

COPY (SELECT {bid: b, auction: a} AS row FROM bid b JOIN auction a ON b.auction = a.id WHERE category = 10) TO '20.jsonl';

COPY (
    SELECT {auction: auction, bidder: bidder, price: price, channel: channel, channel_id: channel_id} AS row
    FROM (
        SELECT *, coalesce(
            (list_position(['apple', 'google', 'facebook', 'baidu'], lower(channel)) - 1)::TEXT,
            regexp_extract_all(url, '(?:^|&)channel_id=([^&]*)', 1)[1]
        ) AS channel_id FROM bid
    )
    WHERE channel_id IS NOT NULL
) TO '21.jsonl';

COPY (
    SELECT {auction: auction, bidder: bidder, price: price, channel: channel, directories: split(url, '/')[4:6]} AS row
    FROM bid
) TO '22.jsonl';
