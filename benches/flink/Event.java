import java.io.IOException;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.core.memory.DataInputView;
import org.apache.flink.core.memory.DataOutputView;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.annotation.JsonProperty;
import org.apache.flink.types.StringValue;
import org.apache.flink.types.Value;

/** A Nexmark event. One of its fields is set. Auctions and bids serialize themselves, without reflection. */
public class Event {
    static final TypeInformation<Auction> AUCTION = Types.VALUE(Auction.class);
    static final TypeInformation<Bid> BID = Types.VALUE(Bid.class);

    @JsonProperty("Person") public Person person;
    @JsonProperty("Auction") public Auction auction;
    @JsonProperty("Bid") public Bid bid;

    public static class Person {
        public long id;
        public String name, city, state, extra;
        @JsonProperty("email_address") public String emailAddress;
        @JsonProperty("credit_card") public String creditCard;
        @JsonProperty("date_time") public long time;
    }

    public static class Auction implements Value {
        public long id, reserve, expires, seller, category;
        public String description, extra;
        @JsonProperty("item_name") public String itemName;
        @JsonProperty("initial_bid") public long initialBid;
        @JsonProperty("date_time") public long time;

        @Override
        public void write(DataOutputView out) throws IOException {
            out.writeLong(id);
            out.writeLong(reserve);
            out.writeLong(expires);
            out.writeLong(seller);
            out.writeLong(category);
            out.writeLong(initialBid);
            out.writeLong(time);
            StringValue.writeString(itemName, out);
            StringValue.writeString(description, out);
            StringValue.writeString(extra, out);
        }

        @Override
        public void read(DataInputView in) throws IOException {
            id = in.readLong();
            reserve = in.readLong();
            expires = in.readLong();
            seller = in.readLong();
            category = in.readLong();
            initialBid = in.readLong();
            time = in.readLong();
            itemName = StringValue.readString(in);
            description = StringValue.readString(in);
            extra = StringValue.readString(in);
        }
    }

    public static class Bid implements Value {
        public long auction, bidder, price;
        public String channel, url, extra;
        @JsonProperty("date_time") public long time;

        @Override
        public void write(DataOutputView out) throws IOException {
            out.writeLong(auction);
            out.writeLong(bidder);
            out.writeLong(price);
            out.writeLong(time);
            StringValue.writeString(channel, out);
            StringValue.writeString(url, out);
            StringValue.writeString(extra, out);
        }

        @Override
        public void read(DataInputView in) throws IOException {
            auction = in.readLong();
            bidder = in.readLong();
            price = in.readLong();
            time = in.readLong();
            channel = StringValue.readString(in);
            url = StringValue.readString(in);
            extra = StringValue.readString(in);
        }
    }

    long time() {
        return bid != null ? bid.time : auction != null ? auction.time : person.time;
    }
}
