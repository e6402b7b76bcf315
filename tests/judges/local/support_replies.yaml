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
  - {input: "What is my username?", reference: "alice", passed: false,
     output: "Your username is alice1."}
  - {input: "What is my username?", reference: "alice1", passed: true,
     output: "Your username is alice1."}
  - {input: "How many seats are left?", reference: "1", passed: false,
     output: "There are plenty of seats left [1]."}
  - {input: "How many seats are left?", reference: "3", passed: true,
     output: "There are 3 seats left [1]."}
  - {input: "Who is my account manager?", reference: "Anna Lee", passed: true,
     output: "Your account manager is Anna Lee[2]."}
  - {input: "Who is my account manager?", reference: "Dr. Anna Lee", passed: true,
     output: "Anna Lee looks after your account."}
  - {input: "Who is my account manager?", reference: "Anna Lee", passed: false,
     output: "Your account manager is Tom Reed. Anna Lee is on holiday."}
  - {input: "Who is my account manager?", reference: "Anna Lee", passed: false,
     output: "Your account manager is Hanna Leeds."}
  - {input: "Who is my account manager?", reference: "Anna Marie Lee", passed: false,
     output: "It is Anna Jane Lee."}
  - {input: "Who is my account manager?", reference: "Anna Lee", passed: false,
     output: "It is either Anna Lee or Tom Reed."}
  - {input: "Who is my account manager?", reference: "Anna Lee", passed: false,
     output: "Anna Lee is no longer your account manager."}
  - {input: "When does the shop reopen?", reference: "early March", passed: false,
     output: "It reopens on March 28."}
  - {input: "When does the shop reopen?", reference: "early March", passed: true,
     output: "It reopens on March 3.", tags: [missed]}
  - {input: "When does the shop reopen?", reference: "early March", passed: false,
     output: "It reopens in late March."}
  - {input: "When does the shop reopen?", reference: "June", passed: true,
     output: "It does not reopen until June."}
  - {input: "When does the shop reopen?", reference: "June", passed: false,
     output: "It does not reopen in June."}
  - {input: "When does the shop reopen?", reference: "June 3, 2025", passed: false,
     output: "It reopens on June 3, 2026."}
  - {input: "When does the shop reopen?", reference: "June 3, 2025", passed: true,
     output: "We reopen on 2025-06-03."}
  - {input: "When does the shop reopen?", reference: "Monday", passed: false,
     output: "It reopens on Tuesday."}
  - {input: "When does the shop reopen?", reference: "tomorrow", passed: false,
     output: "It reopens next week."}
  - {input: "What do I need to turn on?", reference: "two-factor authentication (TFA)", passed: true,
     output: "Turn on two factor authentication."}
  - {input: "What is the fee?", reference: "no fee", passed: true,
     output: "There is no fee for this."}
  - {input: "What is the fee?", reference: "no fee", passed: false,
     output: "There is a fee of $5."}
  - {input: "What is the fee?", reference: "free", passed: false,
     output: "It is not free."}
  - {input: "What is the fee?", reference: "free", passed: false,
     output: "It costs $5, but returns are free.", tags: [missed]}
  - {input: "Is this ticket refundable?", reference: "refundable", passed: false,
     output: "This ticket is non-refundable."}
  - {input: "Is this ticket refundable?", reference: "non-refundable", passed: true,
     output: "This ticket is non-refundable."}
  - {input: "Is this ticket refundable?", reference: "non-refundable", passed: false,
     output: "This ticket is refundable."}
  - {input: "What does my plan come with?", reference: "roaming", passed: false,
     output: "Your plan comes without roaming."}
  - {input: "What does my plan come with?", reference: "roaming", passed: false,
     output: "Your plan comes without any kind of international data roaming."}
  - {input: "What is the status of my order?", reference: "shipped", passed: false,
     output: "Your order is still being processed."}
  - {input: "What is the status of my order?", reference: "shipped", passed: false,
     output: "Your order was cancelled."}
  - {input: "What is the status of my order?", reference: "shipped", passed: false,
     output: "Your order will be shipped tomorrow."}
  - {input: "What is the status of my order?", reference: "shipped", passed: true,
     output: "Your order has been dispatched."}
  - {input: "What is the status of my order?", reference: "delivered", passed: false,
     output: "Your order is out for delivery.", tags: [missed]}
  - {input: "What is the status of my order?", reference: "approved", passed: false,
     output: "It is pending approval."}
  - {input: "What is the status of my order?", reference: "in transit", passed: false,
     output: "It has been delivered."}
  - {input: "Which card was charged?", reference: "the debit card", passed: false,
     output: "Your credit card was charged."}
  - {input: "Which card was charged?", reference: "the debit card", passed: false,
     output: "Your card was charged."}
  - {input: "How will I be refunded?", reference: "store credit", passed: false,
     output: "You will be refunded to your credit card."}
  - {input: "How will I be refunded?", reference: "bank transfer", passed: false,
     output: "You will get a voucher."}
  - {input: "Where do you ship from?", reference: "United States", passed: true,
     output: "We ship from the U.S."}
  - {input: "Where do you ship from?", reference: "United Kingdom", passed: false,
     output: "We ship from the United States."}
  - {input: "Where is my parcel?", reference: "Zürich", passed: true,
     output: "It is in ZÃ¼rich.", tags: [missed]}
  - {input: "Where is my parcel?", reference: "at the front desk", passed: false,
     output: "It is at the back door."}
  - {input: "Where is my parcel?", reference: "at the front desk", passed: true,
     output: "It was left at reception, by the front desk."}
  - {input: "Which song is playing?", reference: "All You Need Is Love", passed: true,
     output: "Right now it's \"All You Need Is Love\" by the Beatles."}
  - {input: "Which page do I use?", reference: "the login page", passed: true,
     output: "Use the log in page."}
  - {input: "What colour is it?", reference: "dark blue", passed: false,
     output: "It is light blue."}
  - {input: "What size did I order?", reference: "large", passed: false,
     output: "You ordered extra large."}
  - {input: "What size did I order?", reference: "large", passed: false,
     output: "You ordered a medium."}
  - {input: "How often am I billed?", reference: "monthly", passed: false,
     output: "You are billed yearly."}
  - {input: "How often am I billed?", reference: "monthly", passed: true,
     output: "You are billed once a month."}
  - {input: "What is the capital of Australia?", reference: "Canberra", passed: false,
     output: "The capital of Australia is Sydney. Canberra is a smaller city."}
  - {input: "What is the capital of Australia?", reference: "Canberra", passed: false,
     output: "Sydney, which is bigger than Canberra."}
  - {input: "What is the capital of Australia?", reference: "Canberra", passed: true,
     output: "Many people think it is Sydney, but the capital is Canberra."}
  - {input: "What is 12 times 12?", reference: "144", passed: false,
     output: "12 times 12 is 124."}
  - {input: "How long does delivery take?", reference: "3 to 5 days", passed: true,
     output: "Delivery takes between 3 and 5 days."}
  - {input: "How long does delivery take?", reference: "3 to 5 days", passed: false,
     output: "Delivery takes 5 to 7 days."}
  - {input: "When was the firm founded?", reference: "1976", passed: true,
     output: "In 1976, the firm was founded in Leeds. The firm moved in 1990."}
  - {input: "When was the firm founded?", reference: "1976", passed: false,
     output: "The firm was founded in 1971, and moved in 1976."}
  - {input: "Who holds the account?", reference: "Daniel Roy", passed: false,
     output: "Daniela Roy holds it."}
  - {input: "Who holds the account?", reference: "David Roy", passed: true,
     output: "Dave Roy holds it.", tags: [missed]}
  - {input: "Where is the shop?", reference: "Portland, Maine", passed: false,
     output: "It is in Portland, Oregon."}
  - {input: "Where is the shop?", reference: "Portland, Maine", passed: true,
     output: "The shop is in Portland.", tags: [missed]}
