package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"

	"github.com/go-sql-driver/mysql"
	"golang.org/x/sync/errgroup"

	"github.com/replicatord/replicatord/integration/servers"
)

// backlog is a catch-up workload.
type backlog struct {
	name, label, title string
	// prepare is nil to go on with the tables of the backlog before.
	prepare func(context.Context, *servers.Server) error
	// size is what write takes for one round.
	size  int
	write func(ctx context.Context, source *servers.Server, size int) error
}

func backlogNames() (names []string) {
	for _, l := range backlogs() {
		names = append(names, l.name)
	}
	return names
}

func backlogs() []backlog {
	usual, hot, many := sbtest{4, 100_000}, sbtest{4, 250}, sbtest{1000, 100}
	sysbench := func(t sbtest, test string) func(context.Context, *servers.Server, int) error {
		return func(ctx context.Context, s *servers.Server, size int) error { return t.run(ctx, s, test, size) }
	}
	return []backlog{
		{"uniform", "Uniform", "50,000 oltp_write_only transactions on 4 tables of 100,000 rows", usual.prepare, 50_000, sysbench(usual, "oltp_write_only")},
		{"hot", "Hot rows", "50,000 oltp_write_only transactions on 1,000 hot rows", nil, 50_000, sysbench(hot, "oltp_write_only")},
		{"huge", "Huge transactions", "4 transactions that each rewrite 100,000 rows", nil, usual.rows, writeHuge},
		{"insert", "Insert-only", "100,000 oltp_insert transactions", nil, 100_000, sysbench(usual, "oltp_insert")},
		{"wide", "Wide rows", "20,000 transactions on 20,000 rows of 5 KB, with JSON and a BLOB", prepareWide, 20_000, writeWide},
		{"orders", "Order entry", "50,000 order-entry transactions, with foreign keys, cascades and unique indexes", prepareOrders, 50_000, writeOrders},
		{"tables", "1,000 tables", "50,000 oltp_write_only transactions on 1,000 tables of 100 rows", many.prepare, 50_000, sysbench(many, "oltp_write_only")},
	}
}

// drive runs transactions from 8 threads, and again any that met a deadlock.
func drive(ctx context.Context, source *servers.Server, count int, next func() string) error {
	db, err := source.Open(database)
	if err != nil {
		return err
	}
	defer db.Close()
	const threads, deadlock = 8, 1213
	db.SetMaxIdleConns(threads)
	var begun atomic.Int64
	writers, ctx := errgroup.WithContext(ctx)
	for range threads {
		writers.Go(func() error {
			for begun.Add(1) <= int64(count) {
				_, err := db.ExecContext(ctx, "BEGIN; "+next()+"; COMMIT")
				if errors.Is(err, &mysql.MySQLError{Number: deadlock}) {
					begun.Add(-1)
				} else if err != nil {
					return err
				}
			}
			return nil
		})
	}
	return writers.Wait()
}

// writeHuge changes an indexed column in two tables, and another column in the other two.
func writeHuge(ctx context.Context, source *servers.Server, rows int) error {
	return source.Script(ctx, database, fmt.Sprintf(`UPDATE sbtest1 SET k=k+1 LIMIT %d; UPDATE sbtest2 SET c=SHA2(c, 384) LIMIT %[1]d;
		UPDATE sbtest3 SET k=RAND()*100000, pad=SHA1(pad) LIMIT %[1]d; UPDATE sbtest4 SET c=SHA2(c, 384), pad=SHA1(pad) LIMIT %[1]d`, rows))
}

const (
	wideRows = 20_000
	document = `JSON_OBJECT('id', FLOOR(RAND()*1e9) DIV 1, 'price', ROUND(RAND()*1e3, 2), 'active', RAND()<0.5, 'title', SHA2(RAND(), 256),
		'tags', JSON_ARRAY(MD5(RAND()), MD5(RAND()), MD5(RAND())), 'body', JSON_OBJECT('language', 'en', 'text', REPEAT(SHA1(RAND()), 20)))`
	picture = "CONCAT(RANDOM_BYTES(1024), RANDOM_BYTES(1024), RANDOM_BYTES(1024), RANDOM_BYTES(1024))"
)

func prepareWide(ctx context.Context, source *servers.Server) error {
	return recreate(ctx, source, thousand+fmt.Sprintf(`CREATE TABLE articles (id INT AUTO_INCREMENT PRIMARY KEY, views INT NOT NULL DEFAULT 0,
		changed TIMESTAMP(3) NOT NULL DEFAULT NOW(3) ON UPDATE NOW(3), doc JSON, picture BLOB);
		INSERT INTO articles (doc, picture) SELECT %s, %s FROM n a, n b WHERE a.i<%d`, document, picture, wideRows/1000))
}

func writeWide(ctx context.Context, source *servers.Server, count int) error {
	return drive(ctx, source, count, func() string {
		where := fmt.Sprint(" WHERE id=", 1+rand.IntN(wideRows))
		return []string{
			"INSERT INTO articles (doc, picture) VALUES (" + document + ", " + picture + ")",
			"UPDATE articles SET doc=" + document + ", picture=" + picture + where,
			"UPDATE articles SET doc=JSON_SET(doc, '$.title', SHA2(RAND(), 256))" + where,
			"UPDATE articles SET views=views+1" + where,
		}[rand.IntN(4)]
	})
}

const customers, products, firstOrders = 30_000, 10_000, 20_000

func prepareOrders(ctx context.Context, source *servers.Server) error {
	return recreate(ctx, source, thousand+fmt.Sprintf(`
		CREATE TABLE customers (id INT PRIMARY KEY, email VARCHAR(80) NOT NULL UNIQUE, name VARCHAR(60) NOT NULL, balance DECIMAL(12,2) NOT NULL);
		CREATE TABLE products (id INT PRIMARY KEY, sku CHAR(12) NOT NULL UNIQUE, title VARCHAR(80) NOT NULL, stock INT NOT NULL);
		CREATE TABLE orders (id BIGINT AUTO_INCREMENT PRIMARY KEY, reference CHAR(36) NOT NULL UNIQUE, customer INT NOT NULL,
			status ENUM('new', 'paid', 'shipped') NOT NULL DEFAULT 'new', placed DATETIME NOT NULL DEFAULT NOW(), FOREIGN KEY (customer) REFERENCES customers (id));
		CREATE TABLE items (id BIGINT AUTO_INCREMENT PRIMARY KEY, order_id BIGINT NOT NULL, line TINYINT NOT NULL, product INT NOT NULL, quantity INT NOT NULL,
			UNIQUE (order_id, line), FOREIGN KEY (order_id) REFERENCES orders (id) ON DELETE CASCADE, FOREIGN KEY (product) REFERENCES products (id));
		CREATE TEMPORARY TABLE numbers SELECT a.i*1000+b.i i FROM n a, n b WHERE a.i<50 ORDER BY 1;
		INSERT INTO customers SELECT i, CONCAT(MD5(i), '@example.org'), SHA1(i), 0 FROM numbers WHERE i<%d;
		INSERT INTO products SELECT i, LEFT(MD5(i), 12), SHA1(i), 1000000 FROM numbers WHERE i<%d;
		INSERT INTO orders (reference, customer) SELECT UUID(), FLOOR(RAND()*%[1]d) FROM numbers WHERE i<%[3]d;
		INSERT INTO items (order_id, line, product, quantity) SELECT id, i, FLOOR(RAND()*%[2]d), 1 FROM orders, n WHERE i<3`, customers, products, firstOrders))
}

// writeOrders mixes new orders of one to five items, payments, shipments, and cancellations that cascade.
func writeOrders(ctx context.Context, source *servers.Server, count int) error {
	var last atomic.Int64
	var highest int64
	if err := source.Root.QueryRowContext(ctx, "SELECT MAX(id) FROM "+database+".orders").Scan(&highest); err != nil {
		return err
	}
	last.Store(highest)
	return drive(ctx, source, count, func() string {
		recent := last.Load() - rand.Int64N(firstOrders)
		switch n := rand.IntN(100); {
		case n < 5:
			return fmt.Sprint("DELETE FROM orders WHERE id=", recent)
		case n < 15:
			return fmt.Sprint("UPDATE orders SET status='shipped' WHERE id=", recent)
		case n < 55:
			return fmt.Sprintf("UPDATE orders SET status='paid' WHERE id=%d; UPDATE customers SET balance=balance+9.95 WHERE id=%d", recent, rand.IntN(customers))
		}
		var items, chosen []string
		order := last.Add(1)
		for line := range 1 + rand.IntN(5) {
			product := rand.IntN(products)
			items, chosen = append(items, fmt.Sprintf("(%d, %d, %d, 1)", order, line, product)), append(chosen, fmt.Sprint(product))
		}
		return fmt.Sprintf("UPDATE products SET stock=stock-1 WHERE id IN (%s); INSERT INTO orders (id, reference, customer) VALUES (%d, UUID(), %d); "+
			"INSERT INTO items (order_id, line, product, quantity) VALUES %s", strings.Join(chosen, ","), order, rand.IntN(customers), strings.Join(items, ","))
	})
}
