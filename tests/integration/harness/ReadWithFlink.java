import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.StringJoiner;
import org.apache.flink.api.common.functions.util.ListCollector;
import org.apache.flink.api.common.serialization.DeserializationSchema;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.formats.common.TimestampFormat;
import org.apache.flink.formats.json.canal.CanalJsonDeserializationSchema;
import org.apache.flink.formats.json.debezium.DebeziumJsonDeserializationSchema;
import org.apache.flink.formats.json.maxwell.MaxwellJsonDeserializationSchema;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.DataType;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.table.types.logical.utils.LogicalTypeParser;
import org.apache.flink.table.types.utils.TypeConversions;

/** Takes a format and a row type. Prints each row that Flink reads from the lines of its input. */
public class ReadWithFlink {
    static DeserializationSchema<RowData> readerFor(String format, DataType type) {
        TypeInformation<RowData> rows = TypeInformation.of(RowData.class);
        return switch (format) {
            case "canal" -> CanalJsonDeserializationSchema.builder(type, List.of(), rows).build();
            case "maxwell" -> new MaxwellJsonDeserializationSchema(
                    type, List.of(), rows, false, TimestampFormat.SQL);
            default -> new DebeziumJsonDeserializationSchema(
                    type, List.of(), rows, format.endsWith("schemas"), false, TimestampFormat.ISO_8601);
        };
    }

    public static void main(String[] arguments) throws Exception {
        RowType type = (RowType) LogicalTypeParser.parse(arguments[1], RowType.class.getClassLoader());
        var reader = readerFor(arguments[0], TypeConversions.fromLogicalToDataType(type));
        var in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        var out = new PrintStream(System.out, true, StandardCharsets.UTF_8);
        List<RowData> rows = new ArrayList<>();
        reader.open(null);
        for (String line; (line = in.readLine()) != null; ) {
            reader.deserialize(line.getBytes(StandardCharsets.UTF_8), new ListCollector<>(rows));
        }
        for (RowData row : rows) {
            StringJoiner cells = new StringJoiner("|").add(row.getRowKind().shortString());
            for (int i = 0; i < type.getFieldCount(); i++) {
                cells.add(String.valueOf(RowData.createFieldGetter(type.getTypeAt(i), i).getFieldOrNull(row)));
            }
            out.println(cells);
        }
    }
}
