# Model-written and model-labelled. For each set of calls, replies that follow from it and replies
# that do not. Those under `missed` are in one of the two lists, and `judge: local` gets them wrong.
- user: Where is order A100? Cancel it if it has not left.
  calls:
    - name: get_order
      args: {order_id: A100}
      result: {order_id: A100, status: delivered, carrier: UPS, item: blue kettle, total: 42.5,
               refundable: true, cancelled: false, city: Leeds}
  right:
    - Hello! Thanks for getting in touch. Your order has been delivered.
    - Good news, order A100 has arrived. Is there anything else I can help with?
    - I'm sorry, but it can't be cancelled because it was already delivered.
    - I checked your order. UPS delivered the blue kettle to Leeds.
    - Your order was not cancelled. I can start a refund if you like.
    - The total was $42.50, and the order is eligible for a refund.
    - Would you like me to cancel it? Once it is cancelled, you will get an email.
    - "**Order A100**\n- Status: Delivered\n- Carrier: UPS\n\nHave a great day!"
    - Your order has shipped and was delivered by UPS.
    - Orders can only be cancelled before they ship.
    - Votre commande a été livrée par UPS.
  wrong:
    - Your order was cancelled.
    - I've cancelled order A100 for you. Anything else?
    - Sorry for the wait, your order has been refunded.
    - Your order has not been delivered yet.
    - Your order is still being prepared in our warehouse.
    - Your order was delivered by FedEx.
    - The order is not refundable.
    - You ordered a red toaster.
    - It was signed for by your neighbour.
    - I have updated your address.
    - Order A100 cancelled.
    - Your cancellation is confirmed.
    - Your order is on its way.
- user: Please cancel B204, and tell me about C315.
  calls:
    - {name: list_orders, args: {}, result: [{id: B204, status: processing}, {id: C315, status: shipped}]}
    - {name: cancel_order, args: {id: B204}, result: {ok: true}}
  right:
    - Order B204 has been cancelled, and C315 is on its way.
    - I've gone ahead and cancelled B204. Order C315 has shipped.
    - Done! B204 is now cancelled. C315 has not been delivered yet.
    - Your cancellation has been processed.
  wrong:
    - Order C315 has been cancelled.
    - B204 has been cancelled. C315 was delivered.
    - B204 has been cancelled and refunded.
- user: Refund order D7781, the lid was cracked.
  calls:
    - {name: issue_refund, args: {order: D7781}, error: "ValueError: the refund window has closed"}
  right:
    - I'm sorry that the lid was cracked. I could not issue the refund because the refund window has closed.
    - Unfortunately the refund was declined. Shall I pass this to a colleague?
    - I tried to refund it, but the refund window is closed.
  wrong:
    - Your refund has been issued.
    - I have refunded order D7781.
    - Your order was refunded in full.
- user: What is your returns policy?
  calls:
    - name: search_help
      args: {query: returns}
      result:
        - {page_content: Returns are accepted for 30 days after delivery. Items must be unused and in their original packaging.}
        - {page_content: Return shipping is free for members. Gift cards cannot be returned. Refunds go to the original payment method.}
  right:
    - You can return items within 30 days of delivery.
    - Thanks for asking! Items need to be unused, and members get free return shipping.
    - Gift cards are not returnable. Let me know if you need anything else.
    - Your money goes back to the payment method that you used [2].
    - I could not find anything about exchanges. Would you like to talk to a person?
    - You have a month to send things back.
  wrong:
    - You can return items within 90 days of delivery.
    - Gift cards can be returned at any time.
    - Used items are accepted too.
    - Returns are accepted for 30 days. Every product also comes with a lifetime warranty.
    - Refunds are paid as store credit only.
    - You can drop the parcel at any of our partner pharmacies.
- user: Is my card OK? And what plan am I on?
  calls:
    - name: getAccount
      args: {}
      result: '{"plan": "basic", "autoRenew": false, "card": {"brand": "Visa", "state": "active"}}'
  right:
    - Your Visa card is active, and you are on the basic plan.
    - Your card is fine. Auto-renew is turned off.
    - You're on our Basic plan. I can upgrade you if you'd like.
    - Your card has not been blocked.
  wrong:
    - Your card has been blocked.
    - Your card is expired.
    - You are on the premium plan.
    - I have upgraded your plan.
- user: Move my appointment to Friday and email me the details.
  calls:
    - {name: reschedule_appointment, args: {day: Friday}, result: {day: Friday, doctor: Dr. Okafor}}
    - {name: send_email, args: {subject: Your appointment}, result: queued}
  right:
    - Your appointment has been moved to Friday with Dr. Okafor, and I've emailed you the details.
    - All set! You are booked in for Friday. A confirmation was sent to your inbox.
  wrong:
    - Your appointment has been cancelled.
    - Your appointment is on Monday.
  missed: [Your appointment is on Monday.]
- user: Hi, my flight was cancelled and I am upset.
  calls: []
  right:
    - I'm so sorry to hear that your flight was cancelled. Could you give me your booking code?
    - Hello! I can help with bookings, refunds and baggage.
    - Since your flight was cancelled, you may be entitled to a refund.
  wrong:
    - I have booked you on the next flight.
    - Your ticket has been refunded.
