import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import java.util.StringJoiner;
import org.apache.kafka.connect.data.Field;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.json.JsonConverter;

/** Prints the new row of each line of its input, as a sink connector with default settings gets it. */
public class ReadWithConnect {
    public static void main(String[] arguments) throws Exception {
        var converter = new JsonConverter();
        converter.configure(Map.of(), false);
        var in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = in.readLine()) != null; ) {
            var record = converter.toConnectData("t", line.getBytes(StandardCharsets.UTF_8));
            Struct row = ((Struct) record.value()).getStruct("after");
            StringJoiner cells = new StringJoiner("|");
            for (Field field : row.schema().fields()) {
                cells.add(String.valueOf(row.get(field)));
            }
            System.out.println(cells);
        }
    }
}
