# Model-written and model-labelled after the rules were fixed. Do not tune the rules on these.
- user: Did my transfer to Omar go through?
  calls:
    - {name: get_transfer, args: {id: TR-5521}, result: {id: TR-5521, state: pending, payee: Omar, method: wire}}
  right: [Not yet. The transfer to Omar is still pending., "Your wire transfer hasn't completed yet. Shall I notify you when it does?", I looked it up and it is waiting to be processed.]
  wrong: ["Yes, the transfer has been completed.", The transfer was declined., I have cancelled the transfer., The money went to Lucy.]
- user: Book a table for two tonight.
  calls:
    - {name: find_tables, args: {}, result: [{time: "19:00", area: terrace}]}
    - {name: reserve_table, args: {time: "19:00"}, result: {reference: RS-4410, status: confirmed, area: terrace}}
  right: ["You're all set! I've reserved a table on the terrace for 7 pm.", Your reservation RS-4410 is confirmed. Enjoy your evening!, The table has been booked.]
  wrong: [Your reservation was cancelled., Your table is indoors., Your deposit has been refunded.]
- user: How much parental leave do I get?
  calls:
    - {name: search_handbook, args: {}, result: [Employees get sixteen weeks of paid parental leave. Leave must be requested from your manager a month ahead., Contractors are not eligible for parental leave.]}
  right: [You get 16 weeks of paid leave., Ask your manager at least a month in advance., "Unfortunately, contractors don't qualify.", "Congratulations! The handbook gives employees sixteen weeks, with pay."]
  wrong: [You get 26 weeks of paid leave., Parental leave is unpaid., Contractors are eligible too., The company also pays for a nanny.]
- user: Restart the api service.
  calls:
    - {name: restart_service, args: {name: api}, result: "Error: permission denied"}
    - {name: service_status, args: {name: api}, result: {name: api, state: running, region: Frankfurt}}
  right: ["I couldn't restart it, because permission was denied.", The api service is still running in Frankfurt., "Sorry, the restart failed. Do you want me to open a ticket?"]
  wrong: [I restarted the api service., The service has been restarted successfully., The api service is stopped.]
- user: Is my prescription ready?
  calls:
    - {name: lookup_prescription, args: {}, result: Prescription RX-3310 is ready for pickup at the Elm Street branch.}
  right: ["Yes, you can collect it at Elm Street.", Good news! RX-3310 is ready., It has been filled and is waiting for you.]
  wrong: [It is not ready yet., Your prescription has been shipped., It is waiting at the Oak Avenue branch.]
