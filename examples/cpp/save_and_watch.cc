// Saves rows and receives their event, with Arrow Flight alone.
//
//     pip install pyarrow && make && ./save_and_watch

#include <arrow/api.h>
#include <arrow/flight/client.h>

#include <cstdlib>
#include <fstream>
#include <iostream>
#include <iterator>
#include <string>

namespace flight = arrow::flight;

std::string Setting(const char* name, const char* otherwise = "") {
  const char* value = std::getenv(name);
  return value ? value : otherwise;
}

arrow::Result<std::unique_ptr<flight::FlightClient>> Connect() {
  auto options = flight::FlightClientOptions::Defaults();
  if (auto path = Setting("TABLEDOCK_CA_CERT"); !path.empty()) {
    std::ifstream pem(path);
    if (!pem) return arrow::Status::IOError("can't read ", path);
    options.tls_root_certs.assign(std::istreambuf_iterator<char>(pem), {});
  }
  auto server = Setting("TABLEDOCK_SERVER", "grpc://127.0.0.1:8815");
  ARROW_ASSIGN_OR_RAISE(auto location, flight::Location::Parse(server));
  return flight::FlightClient::Connect(location, options);
}

arrow::Result<std::shared_ptr<arrow::RecordBatch>> People() {
  arrow::Int64Builder ids;
  arrow::StringBuilder cities;
  ARROW_RETURN_NOT_OK(ids.AppendValues({1, 2, 3}));
  ARROW_RETURN_NOT_OK(cities.AppendValues({"Lisbon", "Oslo", "Quito"}));
  ARROW_ASSIGN_OR_RAISE(auto id, ids.Finish());
  ARROW_ASSIGN_OR_RAISE(auto city, cities.Finish());
  auto schema = arrow::schema({{"id", id->type()}, {"city", city->type()}});
  return arrow::RecordBatch::Make(schema, id->length(), {id, city});
}

arrow::Result<std::string> NextEvent(flight::ResultStream& events) {
  ARROW_ASSIGN_OR_RAISE(auto event, events.Next());
  if (!event) return arrow::Status::IOError("the daemon ended the subscription");
  return event->body->ToString();
}

arrow::Status Run() {
  ARROW_ASSIGN_OR_RAISE(auto client, Connect());
  flight::FlightCallOptions call;
  if (auto token = Setting("TABLEDOCK_TOKEN"); !token.empty()) {
    call.headers.emplace_back("authorization", "Bearer " + token);
  }

  // The first message is a heartbeat. Once it has come, no later commit is missed.
  auto subscription =
      arrow::Buffer::FromString(R"({"tables": ["examples/cpp"], "types": ["resultset_saved"]})");
  ARROW_ASSIGN_OR_RAISE(auto events, client->DoAction(call, {"subscribe", subscription}));
  ARROW_ASSIGN_OR_RAISE(auto event, NextEvent(*events));

  // `rows` vouches for the stream: the daemon commits only if exactly that many arrive.
  ARROW_ASSIGN_OR_RAISE(auto people, People());
  auto request = flight::FlightDescriptor::Command(
      R"({"resultset": "examples/cpp", "mode": "upsert", "key": ["id"], "rows": )" +
      std::to_string(people->num_rows()) + "}");
  ARROW_ASSIGN_OR_RAISE(auto put, client->DoPut(call, request, people->schema()));
  ARROW_RETURN_NOT_OK(put.writer->WriteRecordBatch(*people));
  ARROW_RETURN_NOT_OK(put.writer->DoneWriting());
  std::shared_ptr<arrow::Buffer> receipt;
  ARROW_RETURN_NOT_OK(put.reader->ReadMetadata(&receipt));
  ARROW_RETURN_NOT_OK(put.writer->Close());  // Fails if the save was refused.
  std::cout << "receipt " << receipt->ToString() << "\n";

  // A real program would parse the JSON.
  while (event.find(R"("type":"heartbeat")") != std::string::npos) {
    ARROW_ASSIGN_OR_RAISE(event, NextEvent(*events));
  }
  std::cout << "event " << event << "\n";
  return arrow::Status::OK();
}

int main() {
  auto status = Run();
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? EXIT_SUCCESS : EXIT_FAILURE;
}
