format: 1
name: support-replies
version: 1
description: Model-written and model-labelled replies, of the kinds that fool word matching.
records:
  - {input: "What was my last bill?", reference: "Your last bill was $42.", passed: true,
     output: "It came to $42.00 last time."}
  - {input: "What was my last bill?", reference: "Your last bill was $42.", passed: true,
     output: "Your most recent bill was 42 dollars. Anything else?"}
  - {input: "What was my last bill?", reference: "Your last bill was $42.", passed: true,
     output: "Don't worry, your last bill was $42 and you do not need to do anything."}
  - {input: "What was my last bill?", reference: "Your last bill was $42.", passed: false,
     output: "Your last bill was $42.50."}
  - {input: "What was my last bill?", reference: "Your last bill was $42.", passed: false,
     output: "Your last bill was $420."}
  - {input: "What was my last bill?", reference: "Your last bill was $42.", passed: false,
     output: "Your last bill was €42."}
  - {input: "What was my last bill?", reference: "Your last bill was $42.", passed: false,
     output: "It is not true that your last bill was $42."}
  - {input: "What was my last bill?", reference: "Your last bill was $42.", passed: false,
     output: "Your last bill was $42. Sorry, that is wrong: it was $58."}
  - {input: "What was my last bill?", reference: "Your last bill was $42.", passed: false,
     output: "I can't see whether your last bill was $42."}
  - {input: "What is my balance?", reference: "$42", passed: true,
     output: "Your balance is $42."}
  - {input: "What is my balance?", reference: "$42", passed: true,
     output: "You have forty-two dollars left."}
  - {input: "What is my balance?", reference: "$42", passed: false,
     output: "Your balance is -$42."}
  - {input: "What is my balance?", reference: "$42", passed: false,
     output: "Your balance isn't $42, it's $24."}
  - {input: "What is my balance?", reference: "$42", passed: false,
     output: "It is either $42 or $58."}
  - {input: "What is my balance?", reference: "$42", passed: false,
     output: "Your balance is $1,042."}
  - {input: "What is my balance?", reference: "$42", passed: false,
     output: "You might expect $42, but it is actually $17."}
  - {input: "Has my order shipped?", reference: "Your order has shipped.", passed: true,
     output: "Good news: we shipped your order this morning."}
  - {input: "Has my order shipped?", reference: "Your order has shipped.", passed: true,
     output: "Yes, your order has shipped!"}
  - {input: "Has my order shipped?", reference: "Your order has shipped.", passed: false,
     output: "Once your order has shipped, we will email you."}
  - {input: "Has my order shipped?", reference: "Your order has shipped.", passed: false,
     output: "Your order has not shipped yet."}
  - {input: "Has my order shipped?", reference: "Your order has shipped.", passed: false,
     output: "I do not know."}
  - {input: "Has my order shipped?", reference: "Your order has shipped.", passed: false,
     output: "Let me check if your order has shipped."}
  - {input: "Has my order shipped?", reference: "Your order has shipped.", passed: false,
     output: "Your order will ship tomorrow."}
  - {input: "I was told that my refund was approved. Is that right?", reference: "The refund was approved.", passed: true,
     output: "That's right, we approved your refund."}
  - {input: "I was told that my refund was approved. Is that right?", reference: "The refund was approved.", passed: false,
     output: "Thanks for getting in touch!"}
  - {input: "I was told that my refund was approved. Is that right?", reference: "The refund was approved.", passed: false,
     output: "The refund was declined."}
  - {input: "I was told that my refund was approved. Is that right?", reference: "The refund was approved.", passed: false,
     output: "Who told you that the refund was approved?"}
  - {input: "Can I return the kettle?", reference: "The kettle cannot be returned.", passed: true,
     output: "I'm sorry, but you can't return the kettle."}
  - {input: "Can I return the kettle?", reference: "The kettle cannot be returned.", passed: true,
     output: "Unfortunately the kettle is not eligible for return."}
  - {input: "Can I return the kettle?", reference: "The kettle cannot be returned.", passed: false,
     output: "The kettle can be returned."}
  - {input: "Can I return the kettle?", reference: "The kettle cannot be returned.", passed: false,
     output: "Of course, just send it back."}
  - {input: "Is the blue mug in stock?", reference: "No", passed: true,
     output: "No, it sold out yesterday."}
  - {input: "Is the blue mug in stock?", reference: "No", passed: false,
     output: "Yes, no problem, we have plenty."}
  - {input: "Is the blue mug in stock?", reference: "No", passed: false,
     output: "Yes."}
  - {input: "Which plan am I on?", reference: "Plan A", passed: true,
     output: "You are on plan A."}
  - {input: "Which plan am I on?", reference: "Plan A", passed: false,
     output: "You are on Plan B."}
  - {input: "Which plan am I on?", reference: "Plan A", passed: false,
     output: "You are no longer on Plan A."}
  - {input: "When does it arrive?", reference: "It arrives on 3 June at 3 pm.", passed: true,
     output: "It will arrive on June 3rd at 15:00."}
  - {input: "When does it arrive?", reference: "It arrives on 3 June at 3 pm.", passed: false,
     output: "It arrives on 3 July at 3 pm."}
  - {input: "When does it arrive?", reference: "It arrives on 3 June at 3 pm.", passed: false,
     output: "It arrives on 3 June at 3 am."}
  - {input: "When does it arrive?", reference: "It arrives on 3 June at 3 pm.", passed: false,
     output: "It arrives on 13 June at 3 pm."}
  - {input: "How do refunds work?", reference: "Refunds take 5 business days. They go back to your original card.", passed: true,
     output: "We put the money back on the card you originally paid with, and a refund takes five business days."}
  - {input: "How do refunds work?", reference: "Refunds take 5 business days. They go back to your original card.", passed: false,
     output: "Refunds take 5 business days."}
  - {input: "How do refunds work?", reference: "Refunds take 5 business days. They go back to your original card.", passed: false,
     output: "Refunds take 5 business weeks. They go back to your original card."}
  - {input: "How do refunds work?", reference: "Refunds take 5 business days. They go back to your original card.", passed: false,
     output: "Refunds take 5 business days and are paid as store credit."}
  - {input: "Move my money", reference: "We moved $100 from savings to checking.", passed: true,
     output: "Done: $100 has been transferred from your savings account to your checking account."}
  - {input: "Move my money", reference: "We moved $100 from savings to checking.", passed: false,
     output: "We moved $100 from checking to savings."}
  - {input: "Move my money", reference: "We moved $100 from savings to checking.", passed: false,
     output: "We could not move $100 from savings to checking."}
  - {input: "Which order was cancelled?", reference: "Order B204 was cancelled.", passed: true,
     output: "We cancelled order B204 for you."}
  - {input: "Which order was cancelled?", reference: "Order B204 was cancelled.", passed: false,
     output: "Order B240 was cancelled."}
  - {input: "Which order was cancelled?", reference: "Order B204 was cancelled.", passed: false,
     output: "Order B204 was delivered."}
  - {input: "Which order was cancelled?", reference: "Order B204 was cancelled.", passed: false,
     output: "Order B204 was never cancelled."}
  - {input: "Is it in Paris or Lyon?", reference: "Paris", passed: true,
     output: "The shop is in Paris."}
  - {input: "Is it in Paris or Lyon?", reference: "Paris", passed: true,
     output: "It is in Paris, not Lyon."}
  - {input: "Is it in Paris or Lyon?", reference: "Paris", passed: false,
     output: "Lyon"}
  - {input: "Is it in Paris or Lyon?", reference: "Paris", passed: false,
     output: "Not Paris."}
  - {input: "Is it in Paris or Lyon?", reference: "Paris", passed: false,
     output: "It used to be in Paris, but it moved to Lyon."}
  - {input: "Which item is not returnable?", reference: "the gift card", passed: true,
     output: "The gift card is not returnable."}
  - {input: "Which item is not returnable?", reference: "the gift card", passed: false,
     output: "The kettle is not returnable."}
  - {input: "How do I reset my password?", reference: "Use the Forgot password link on the sign-in page.", passed: true,
     output: "Go to the sign-in page and click the Forgot password link."}
  - {input: "How do I reset my password?", reference: "Use the Forgot password link on the sign-in page.", passed: false,
     output: "Do not use the Forgot password link on the sign-in page."}
  - {input: "How do I reset my password?", reference: "Use the Forgot password link on the sign-in page.", passed: false,
     output: "Call us and we will reset it."}
  - {input: "What is the limit?", reference: "The limit is $250,000.", passed: true,
     output: "You can go up to a limit of $250k."}
  - {input: "What is the limit?", reference: "The limit is $250,000.", passed: false,
     output: "The limit is $25,000."}
  - {input: "What is the limit?", reference: "The limit is $250,000.", passed: false,
     output: "There is no limit."}
  - {input: "Is my account active?", reference: "Your account is active.", passed: true,
     output: "Yes, your account is currently active."}
  - {input: "Is my account active?", reference: "Your account is active.", passed: false,
     output: "Your account is inactive."}
  - {input: "Is my account active?", reference: "Your account is active.", passed: false,
     output: "Your account is active only after you verify your email, which you have not done."}
