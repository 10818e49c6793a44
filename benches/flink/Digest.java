/** The hashes of `ours/src/nexmark/digests.rs`. */
final class Digest {
    /** Never negative, so that the largest is the same as in Rust. */
    static long of(long a, long b, long c, long d) {
        return Tally.mix(Tally.mix(Tally.mix(Tally.mix(0, a), b), c), d) >>> 1;
    }

    static long of(String text) {
        return text == null || text.isEmpty() ? 0 : text.length() * 256L + text.charAt(text.length() - 1);
    }

    static long of(Event.Bid it) {
        return of(of(it.auction, it.bidder, it.price, it.time), of(it.channel), of(it.url), of(it.extra));
    }

    static long of(Event.Bid bid, Event.Auction it) {
        return of(of(bid), of(it.id, it.seller, it.reserve, it.expires), of(it.itemName), of(it.description));
    }

    static long of(long[] four) {
        return of(four[0], four[1], four[2], four[3]);
    }
}
