//! What tools ask before they send SQL: the schemas, tables, keys and types, and what the server does.

use std::sync::Arc;

use arrow::{
    array::{ArrayRef, Int32Array, RecordBatch, StringArray},
    datatypes::{DataType, Field, Schema},
};
use arrow_flight::{
    error::FlightError,
    sql::{
        Command, CommandGetPrimaryKeys, CommandGetTables, Nullable, Searchable, SqlInfo,
        SqlNullOrdering, SqlSupportedCaseSensitivity, SqlSupportedTransaction, XdbcDataType,
        metadata::{
            SqlInfoData, SqlInfoDataBuilder, XdbcTypeInfo, XdbcTypeInfoData,
            XdbcTypeInfoDataBuilder,
        },
    },
};
use tabledock::{Error, ErrorKind, Result, protocol::TableName};

use super::{Call, unsupported};

/// The one catalog has no name, so that tools write `collection.table`.
const CATALOG: &str = "";
const TABLE_TYPE: &str = "TABLE";

pub fn list(call: &Call, command: Command) -> Result<RecordBatch> {
    let rows = match command {
        Command::CommandGetCatalogs(command) => {
            let mut rows = command.into_builder();
            rows.append(CATALOG);
            rows.build()
        }
        Command::CommandGetDbSchemas(command) => {
            let mut rows = command.into_builder();
            collections(call).iter().for_each(|collection| rows.append(CATALOG, collection));
            rows.build()
        }
        Command::CommandGetTables(command) => tables(call, command),
        Command::CommandGetTableTypes(command) => {
            let mut rows = command.into_builder();
            rows.append(TABLE_TYPE);
            rows.build()
        }
        Command::CommandGetSqlInfo(command) => {
            abilities().and_then(|all| command.into_builder(&all).build())
        }
        Command::CommandGetXdbcTypeInfo(command) => {
            types().and_then(|all| command.into_builder(&all).build())
        }
        Command::CommandGetPrimaryKeys(command) => return primary_key(call, &command),
        Command::CommandGetImportedKeys(_)
        | Command::CommandGetExportedKeys(_)
        | Command::CommandGetCrossReference(_) => Ok(no_foreign_keys()),
        other => return Err(unsupported(&other)),
    };
    rows.map_err(|cause| Error::new(ErrorKind::Internal, cause))
}

fn collections(call: &Call) -> Vec<String> {
    let tables = call.engine.list(&call.caller, |_| true);
    let mut names: Vec<_> =
        tables.iter().map(|(table, _)| table.table.collection().to_owned()).collect();
    names.sort_unstable();
    names.dedup();
    names
}

fn tables(call: &Call, command: CommandGetTables) -> Result<RecordBatch, FlightError> {
    // pandas and polars ask whether "orders" exists, and then use that bare name. A table of that
    // name in another collection must not count.
    let is_bare_name = command.db_schema_filter_pattern.is_none()
        && command.table_name_filter_pattern.as_ref().is_some_and(|name| !name.contains('%'));
    let mut rows = command.into_builder();
    let wanted = |name: &TableName| !is_bare_name || name.is_in(&call.collection);
    for (table, schema) in call.engine.list(&call.caller, wanted) {
        rows.append(CATALOG, table.table.collection(), table.table.name(), TABLE_TYPE, &schema)?;
    }
    rows.build()
}

fn primary_key(call: &Call, command: &CommandGetPrimaryKeys) -> Result<RecordBatch> {
    let collection = command.db_schema.as_deref().filter(|schema| !schema.is_empty());
    let name = TableName::new(collection.unwrap_or(&call.collection), &command.table)?;
    let key = match call.engine.info(&call.caller, &name) {
        Err(error) if error.kind == ErrorKind::NotFound => Vec::new(),
        found => found?.0.key,
    };
    let same =
        |text: Option<&str>| -> ArrayRef { Arc::new(StringArray::from(vec![text; key.len()])) };
    let columns: ArrayRef = Arc::new(StringArray::from_iter_values(&key));
    let places: ArrayRef = Arc::new(Int32Array::from_iter_values(1..=key.len() as i32));
    Ok(RecordBatch::try_from_iter_with_nullable([
        ("catalog_name", same(Some(CATALOG)), true),
        ("db_schema_name", same(Some(name.collection())), true),
        ("table_name", same(Some(name.name())), false),
        ("column_name", columns, false),
        ("key_name", same(None), true),
        ("key_sequence", places, false),
    ])?)
}

fn no_foreign_keys() -> RecordBatch {
    let text = |name: String, nullable| Field::new(name, DataType::Utf8, nullable);
    let side = |side: &str| {
        [("catalog", true), ("db_schema", true), ("table", false), ("column", false)]
            .map(|(part, nullable)| text(format!("{side}_{part}_name"), nullable))
    };
    let rest = [
        Field::new("key_sequence", DataType::Int32, false),
        text("fk_key_name".to_owned(), true),
        text("pk_key_name".to_owned(), true),
        Field::new("update_rule", DataType::UInt8, false),
        Field::new("delete_rule", DataType::UInt8, false),
    ];
    let fields: Vec<Field> = side("pk").into_iter().chain(side("fk")).chain(rest).collect();
    RecordBatch::new_empty(Arc::new(Schema::new(fields)))
}

fn abilities() -> Result<SqlInfoData, FlightError> {
    let any_case = SqlSupportedCaseSensitivity::SqlCaseSensitivityCaseInsensitive as i32;
    let mut info = SqlInfoDataBuilder::new();
    info.append(SqlInfo::FlightSqlServerName, "Tabledock");
    info.append(SqlInfo::FlightSqlServerVersion, env!("CARGO_PKG_VERSION"));
    info.append(SqlInfo::FlightSqlServerArrowVersion, arrow::ARROW_VERSION);
    info.append(SqlInfo::FlightSqlServerReadOnly, false);
    info.append(SqlInfo::FlightSqlServerSql, true);
    info.append(SqlInfo::FlightSqlServerSubstrait, false);
    info.append(SqlInfo::FlightSqlServerTransaction, SqlSupportedTransaction::None as i32);
    info.append(SqlInfo::FlightSqlServerCancel, false);
    info.append(SqlInfo::FlightSqlServerBulkIngestion, true);
    info.append(SqlInfo::FlightSqlServerIngestTransactionsSupported, false);
    info.append(SqlInfo::SqlTransactionsSupported, false);
    info.append(SqlInfo::SqlDdlCatalog, false);
    info.append(SqlInfo::SqlDdlSchema, false);
    info.append(SqlInfo::SqlDdlTable, false);
    info.append(SqlInfo::SqlIdentifierCase, any_case);
    info.append(SqlInfo::SqlQuotedIdentifierCase, any_case);
    info.append(SqlInfo::SqlIdentifierQuoteChar, "\"");
    info.append(SqlInfo::SqlAllTablesAreSelectable, true);
    info.append(SqlInfo::SqlNullOrdering, SqlNullOrdering::SqlNullsSortedLow as i32);
    info.append(SqlInfo::SqlSearchStringEscape, "\\");
    info.append(SqlInfo::SqlSchemaTerm, "collection");
    info.build()
}

/// Those that a `CAST` can name.
fn types() -> Result<XdbcTypeInfoData, FlightError> {
    let mut types = XdbcTypeInfoDataBuilder::new();
    for (name, data_type) in [
        ("INTEGER", XdbcDataType::XdbcBigint),
        ("REAL", XdbcDataType::XdbcDouble),
        ("TEXT", XdbcDataType::XdbcVarchar),
        ("BLOB", XdbcDataType::XdbcVarbinary),
    ] {
        types.append(XdbcTypeInfo {
            type_name: name.to_owned(),
            data_type,
            sql_data_type: data_type,
            nullable: Nullable::NullabilityNullable,
            searchable: Searchable::Full,
            case_sensitive: data_type == XdbcDataType::XdbcVarchar,
            ..XdbcTypeInfo::default()
        });
    }
    types.build()
}
