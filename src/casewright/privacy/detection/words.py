"""Words that look like a person's name and are not, to go with the lists in `lexicon`.

All are in lower case and without accents.
"""

from __future__ import annotations


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


#: Short and frequent words. They are never part of a name, and they tell a text's language.
FUNCTION_WORDS = {
    "en": word_set(
        "a an the i you he she it we they me him her us them my your his its our their this that "
        "these those is am are was were be been has have had do does did can could would should "
        "shall not no yes and or but if so as of to in on at by for from with about into what "
        "when where which who why how here there please thanks thank hi hello hey dear ok okay "
        "sorry sure just also all any some again still"
    ),
    "de": word_set(
        "der die das den dem des ein eine einen einem einer ich du er sie es wir ihr ihre ihren "
        "ihnen mein meine meinen meiner ist bin sind hat habe haben und oder aber nicht mit von "
        "fur auf zu zum zur im am an bei nach wo wie was wann bitte danke hallo guten sehr kann "
        "noch auch"
    ),
    "fr": word_set(
        "le la les un une des du de je tu il elle nous vous mon ma mes votre vos est suis sont ai "
        "avez et ou mais ne pas avec pour sur dans chez que qui ce cette au aux merci bonjour "
        "bonsoir oui"
    ),
    "es": word_set(
        "el la los las un una del de yo tu usted mi mis su sus es soy esta estoy y pero no con "
        "para por en que como donde cuando gracias hola buenos buenas quiero tengo me se al"
    ),
    "it": word_set(
        "il lo la gli le un una del della di io lei mio mia miei suo sua sono ho ha e ma non con "
        "per da che come dove quando grazie ciao buongiorno salve vorrei mi si nel alla"
    ),
    "pt": word_set(
        "o os as um uma do da dos das de eu voce meu minha seu sua sou esta estou e mas nao com "
        "para por em na no que como onde quando obrigado obrigada ola bom boa quero tenho"
    ),
    "nl": word_set(
        "de het een ik je jij u hij zij wij mijn uw is ben zijn heb heeft en maar niet met van "
        "voor op naar waar hoe wat wanneer graag bedankt dank hallo hoi dat deze nog kunt"
    ),
    "da": word_set(
        "jeg jag du han hun hon vi min mit mitt din er ar har og och men ikke inte med til till "
        "fra fran pa af av att det ett hvor var hvad vad tak tack takk hej hei kan"
    ),
    "pl": word_set(
        "ja sie to jest jestem mam moj moja moje nie tak ale z w na do od dla czy jak gdzie kiedy "
        "prosze dziekuje dzien dobry czesc"
    ),
    "ru": word_set("я вы он она мы мои моя мое меня не и но в на с по что как где это спасибо"),
}

CALENDAR = word_set(
    "january february march april may june july august september october november december "
    "jan feb mar apr jun jul aug sep sept oct nov dec monday tuesday wednesday thursday friday "
    "saturday sunday mon tue wed thu fri sat sun easter christmas noel natal pascua pasqua "
    "januar februar marz mai juni juli oktober dezember montag dienstag mittwoch donnerstag "
    "freitag samstag sonntag janvier fevrier mars avril juin juillet aout enero febrero marzo "
    "abril mayo junio julio agosto domingo sabado maggio giugno luglio aprile domenica maio "
    "janeiro maart mei augustus maj"
)

#: Everyday English that is also in some list of names, or that often has a capital.
ORDINARY = word_set(
    "diver greet helm karma meta "
    "ace admin agent ale ally alpha alto amber angel arch aria arts assistant atlas aura autumn "
    "azure baker banks barber basic basil bass bean bee bell bent berry beta bills birch bishop "
    "blaze blessing bliss blossom bond bonus booth bot brand brands brandy bravo bridges bronze "
    "brook brooks buck bull burger burns bush business butler cabin cam canal cancel captain "
    "carrier cart cases cash champagne chase checkout cherry chip cinnamon classic clay cliff "
    "client cook coral cord cotton council coupon crane cruise crystal daisy dash dawn deluxe "
    "delta destiny dock don dove drew duke earl ebony echo economy edit elite email emerald era "
    "error essence eve everyone express faith falcon fancy fare fares fern ferry fields fleet "
    "flora flowers folks font forest forum foster fox frank frost gala gates genesis ginger "
    "glasses gold golden grace gray grey grill grove guest guys hall hammer handy harmony haven "
    "hazel heather herb hill hills holder holly honey hood hunter info invoice ion iris ivory "
    "ivy jack jade jet jewel journey joy justice kinder king kit knight lace lamb lane laurel "
    "lavender lemon liberty lies lite lone lord loyal madam made magic magnolia manager marina "
    "marine mart mat mats max maxima meadow melody member mentor merchant mercy merry metro "
    "mile miles mills mini mint miracle mist moon navy noble nova null oak olive opal oral "
    "pal palm pan parks pat paw payer pearl peer penny pepper pier pink platinum plaza plus polo "
    "pop poppy porter precious premium prime prince princess pro raven ray reader reed refund "
    "regular rice ridge rivers rob robin rocky rod roman rose rosemary ruby rush rusty safari "
    "saga sage said saint sales salmon sandy scarlet serenity server shade sherry sierra silk "
    "silver sir skip sky solar sole sonata sparks stack standard sterling stone storm subtotal "
    "sue suite sunny sunshine support swift tab tan team ticket toy trace trinity ultra unknown "
    "urban user valentine valid van velvet victory villa viola violet visa wage walker ward "
    "warranty waters watt watts weeks willow wills windy winters wolf woods yoga zero zeta "
    "american arabic british chinese danish dutch english french german greek indian irish "
    "italian japanese polish portuguese russian spanish swedish swiss turkish "
    "kunde kundin damen herren zusammen leute bestellung rechnung cliente equipo equipe"
)

#: Companies and products that are named like people.
BRANDS = word_set(
    "ada adobe aldi alexa alfa allianz amazon android apple armani aston audi bentley boeing "
    "bosch bose braun canon cassandra chanel chrome cisco claude cortana dell dior disney django "
    "dyson ferrari fiat ford garmin gemini google gucci hermes hilton honda hyatt ikea "
    "java jenkins jira kafka kia kindle klarna lego levi levis linux lotus mac marriott "
    "mastercard maestro mcdonald mercedes miele mistral netflix nike nikon nokia opel oracle "
    "paypal philips pixel porsche prada puma python revolut samsung santander siemens siri skoda "
    "sony spotify stripe tesco tesla toyota uber volvo yamaha zalando zara zelle"
)
BRANDS_OF_TWO_WORDS = frozenset(
    brand.replace("_", " ")
    for brand in word_set(
        "alfa_romeo aston_martin calvin_klein charles_schwab christian_dior estee_lauder "
        "giorgio_armani harley_davidson harry_potter hugo_boss jack_daniel jack_daniels john_deere "
        "johnnie_walker louis_vuitton marc_jacobs mercedes_benz michael_kors morgan_stanley "
        "ralph_lauren ted_baker tim_hortons tom_ford tommy_hilfiger walt_disney wells_fargo"
    )
)

PLACES = word_set(
    "africa america asia austin britain carolina charlotte dakota dallas denver england europa "
    "europe florence geneva hamilton helena holland houston lincoln lourdes madison milan milano "
    "nancy nice odessa orlando phoenix roma savannah scotland siena valencia verona wales "
    "albany anchorage atlanta baltimore berkeley birmingham boise boston buffalo burlington "
    "calgary charleston chicago cincinnati cleveland columbia columbus dayton detroit edmonton "
    "fresno hartford honolulu indianapolis jacksonville louisville manhattan memphis miami "
    "milwaukee minneapolis montgomery montreal nashville newark oakland omaha ottawa philadelphia "
    "pittsburgh portland raleigh reno richmond sacramento salem seattle tampa tucson tulsa "
    "aberdeen bath belfast bradford brighton bristol cambridge cardiff chelsea chester cork derby "
    "dover edinburgh galway gatwick glasgow heathrow hull kingston leeds leicester liverpool "
    "manchester newcastle norwich nottingham oxford plymouth preston sheffield windsor york "
    "antwerp bergen bologna bordeaux bruges cannes cologne como capri dijon eindhoven firenze "
    "frankfurt genoa genova ghent gothenburg granada grenoble ibiza krakow lille lisboa lyon "
    "mallorca marseille modena munich nantes naples napoli orleans palermo palma parma pisa porto "
    "rennes rhodes rotterdam seville strasbourg toledo torino toulouse tours turin utrecht venezia "
    "venice bali bangalore beijing cancun casablanca chennai delhi goa hanoi kyoto marrakech "
    "medina melbourne mumbai osaka rio"
)

#: Before or after a name, these make it the name of a place, a company or a product.
THING_BEFORE = word_set(
    "san santa santo sao st saint sainte sankt fort lake mount mt port cape los las new north "
    "south east west hotel cafe restaurant airport aeroport aeropuerto aeroporto flughafen gare "
    "hurricane storm model modell modele modelo project university hospital museum"
)
THING_AFTER = word_set(
    "inc ltd llc gmbh ag corp corporation co company group bank airlines airways air airport "
    "international intl station terminal hotel hotels inn resort university college school "
    "hospital clinic museum center centre stadium arena tower bridge square street avenue road "
    "boulevard county city island islands beach bay falls valley river springs foundation "
    "institute award prize act day eve store shop market pro plus mini ultra edition collection "
    "series plan card sofa chair table desk lamp bookcase dress jacket jeans shirt shoes "
    "sneakers boots bag watch salad pizza cake sauce tea"
)

#: The small words inside a name, as in `Ana da Silva`.
PARTICLES = word_set("da das de del della den der di do dos du la le ten ter van von bin ibn")
